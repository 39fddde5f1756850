"""Calls every function of the table with each argument bad in turn, and the rest good.
Each call must be refused with a message that names the argument. Run it on two ranks.

usage: api_misuse.py LIBRARY
"""

import ctypes
import faulthandler
import re
import sys
from ctypes import byref, c_int, c_int64, c_void_p
from pathlib import Path

API = Path(__file__).resolve().parents[2] / "src/mpi/api"
sys.path.insert(0, str(API / "generator"))

from functions import Function, read_functions  # noqa: E402
from kinds import OBJECTS, choose  # noqa: E402

MPI = {row[0]: int(row[1], 0)
       for row in map(str.split, (API / "table/constants.txt").read_text().splitlines())
       if row and row[0].startswith("MPI_")}
library = ctypes.CDLL(sys.argv[1])

NEGATIVE = -77
WILD = 0x7654321

NEVER_REFUSE = re.compile(r"MPI_(Abort|Pcontrol|Init|Init_thread|Info_create_env|Get_address)")

# Arguments for which NULL or a negative number is valid. [] stands for the elements.
ANYTHING_GOES = re.compile(r"""
    \w+:(key|reorder|commute|high|flag|stride|lb|extent|disp|p|r)
  | \w+:(extra_state|attribute_val|\w+_attr_fn|\w*argv|array_of_errcodes)
  | \w+:(periods|remain_dims|\w*displ\w*|array_of_datatypes)\[\]
  | MPI_(Status_set_\w+:(error|source)|\w+_call_errhandler:errorcode|Grequest_start:\w+_fn)
  | MPI_(File_\w+_end:buf|Register_datarep\w*:\w+_conversion_fn)
  | MPI_Type_get_contents_c:array_of_(integers|addresses)
  | MPI_(\w*[eE]xscan\w*:recvbuf|Cart_rank:coords\[\]|Free_mem:base|Win_detach:base)
""", re.VERBOSE)

# The class for a bad number or handle, by the argument's name.
CLASSES = {
    r"(\w+_|inter)?comm(\d|_old)?": "COMM", r"(send|recv|in|out)?count": "COUNT",
    r"(data|send|recv|old)type": "TYPE", r"(\w+_)?group\d?": "GROUP", r"(send|recv)?tag": "TAG",
    r"source|dest|\w+_leader": "RANK", r"\w*keyval": "KEYVAL", "errhandler": "ERRHANDLER",
    "info": "INFO", "op": "OP", "request": "REQUEST", "root": "ROOT", "session": "SESSION",
    "win": "WIN", r"(origin|target|result)_count": "COUNT", "target_rank": "RANK",
}


def made(name: str, *arguments) -> int:
    """The handle that a call gives in its last argument."""
    handle = c_void_p()
    assert getattr(library, name)(*map(as_argument, arguments), byref(handle)) == 0, name
    return handle.value


def as_argument(value):
    return c_int64(value) if isinstance(value, int) else value


def array(value: int, wide: bool = False):
    """Long enough for any string that a call gives."""
    values = ((c_int64 if wide else c_int) * 4096)()
    values[:4] = [value] * 4
    return values


def keyval_for(function: Function) -> int:
    owner = re.match("MPI_(Type|Win)|", function.name)[1] or "Comm"
    keyval = c_int()
    getattr(library, f"MPI_{owner}_create_keyval")(None, None, byref(keyval), None)
    return keyval.value


def communicator_for(function: Function) -> int:
    alone = MPI["MPI_COMM_SELF"]
    if function.name.startswith("MPI_Graph"):
        return made("MPI_Graph_create", alone, 1, array(1), array(0), 0)
    if function.name.startswith("MPI_Dist_graph"):
        edges = (1, array(0), array(1))
        return made("MPI_Dist_graph_create_adjacent", alone, *edges, *edges,
                    MPI["MPI_INFO_NULL"], 0)
    return made("MPI_Cart_create", alone, 1, array(1), array(1), 0)


def window_for(function: Function) -> int:
    alone = MPI["MPI_INFO_NULL"], MPI["MPI_COMM_SELF"]
    if function.name.endswith("tach"):
        window = made("MPI_Win_create_dynamic", *alone)
    else:
        window = made("MPI_Win_allocate", 64, 1, *alone, array(0))
    library.MPI_Win_set_errhandler(c_int64(window), c_int64(MPI["MPI_ERRORS_RETURN"]))
    if not function.name.startswith("MPI_Win"):
        library.MPI_Win_lock_all(0, c_int64(window))
    return window


def good_handle(kind: str, function: Function) -> int:
    if kind == "intercomm":
        return intercomm
    makers = {
        "comm": lambda: communicator_for(function),
        "datatype": lambda: MPI["MPI_INT"],
        "errhandler": lambda: MPI["MPI_ERRORS_RETURN"],
        "file": lambda: made("MPI_File_open", MPI["MPI_COMM_SELF"], b"/dev/null",
                             MPI["MPI_MODE_RDWR"], MPI["MPI_INFO_NULL"]),
        "group": lambda: made("MPI_Comm_group", MPI["MPI_COMM_SELF"]),
        "info": lambda: made("MPI_Info_create"),
        "message": lambda: MPI["MPI_MESSAGE_NO_PROC"],
        "op": lambda: MPI["MPI_SUM"],
        "request": lambda: made("MPI_Recv_init", None, 0, MPI["MPI_INT"], MPI["MPI_PROC_NULL"], 0,
                                MPI["MPI_COMM_SELF"]),
        "session": lambda: session,
        "win": lambda: window_for(function),
    }
    if function.name.startswith("MPI_Type_get_contents"):
        makers["datatype"] = lambda: mixed_type(function.name.endswith("_c"))
    if re.match("MPI_P(ready|arrived)", function.name):
        makers["request"] = lambda: started("recv" if "arrived" in function.name else "send")
    return makers[OBJECTS.get(kind, kind)]()


def started(side: str) -> int:
    request = made(f"MPI_P{side}_init", None, 2, 0, MPI["MPI_INT"], MPI["MPI_PROC_NULL"], 0,
                   MPI["MPI_COMM_SELF"], MPI["MPI_INFO_NULL"])
    library.MPI_Start(byref(c_void_p(request)))
    return request


def mixed_type(large: bool) -> int:
    return made("MPI_Type_create_hvector" + "_c" * large, 1, 1, 8, MPI["MPI_INT"])


def good_number(name: str, function: Function) -> int:
    if re.search("max|size$", name) and name not in ("size", "maxprocs"):
        return 8
    if name == "n" and "_nth" in function.name:
        return 0
    return 0 if re.search("rank|leader|direction|displ|displacements|starts|sources|"
                          "destinations|edges|coords|ranges|position|color", name) else 1


def values_of(kind: str, argument: str, name: str, function: Function) -> list:
    """A good value, and then the bad ones."""
    wide = choose(argument or kind, function.large).startswith("MPI_")
    if kind in OBJECTS or kind in ("handle", "object"):
        return [good_handle(argument or kind, function), WILD, 0]
    if kind in ("freed", "pointed", "handles", "out_handles") or (
            kind == "inout" and argument in ("request", "message")):
        return [array(good_handle(argument, function), True), None, array(WILD, True)]
    if kind in ("destination", "source"):
        return [MPI["MPI_PROC_NULL"], NEGATIVE, 1]
    if kind == "keyval":
        return [keyval_for(function), WILD]
    if kind in ("text", "const char*"):
        return [{"datarep": b"external32", "pset_name": b"mpi://SELF"}.get(name, b"none"), None]
    if name == "array_of_commands":
        return [(ctypes.c_char_p * 1)(b"none"), None, array(0, True)]
    if kind in ("status", "statuses"):
        return [array(0)]
    if kind in ("numbers", "weights", "const int[]"):
        good = {"array_of_distribs": MPI["MPI_DISTRIBUTE_BLOCK"]}.get(name)
        return [array(good or good_number(name, function), wide), None, array(NEGATIVE, wide)]
    if kind == "inout":
        good = keyval_for(function) if argument == "keyval" else int("len" in name)
        return [array(good, wide), None, array(NEGATIVE, wide)]
    if kind in ("out", "out_weights") or re.search(r"[*\]]|_buffer|_status", kind):
        return [array(0), None]
    good = {"root": 0, "assertion": 0, "lock_type": MPI["MPI_LOCK_SHARED"],
            "order": MPI["MPI_ORDER_C"], "split_type": MPI["MPI_COMM_TYPE_SHARED"],
            "amode": MPI["MPI_MODE_RDWR"], "whence": MPI["MPI_SEEK_SET"],
            "typeclass": MPI["MPI_TYPECLASS_INTEGER"]}.get(kind, good_number(name, function))
    return [good, NEGATIVE]


def arguments_of(function: Function) -> list[tuple[str, list]]:
    arguments = []
    for each in function.parameters:
        kinds = ("in_buffer", "count", "datatype") if each.kind.endswith("_data") else (each.kind,)
        arguments += [(name, values_of(kind, each.argument, name, function))
                      for kind, name in zip(kinds, each.names)]
    return arguments


def complaint(function: Function, values: list, name: str, bad) -> str:
    code = getattr(library, function.name)(*map(as_argument, values))
    if code == 0:
        return "is accepted"
    for pattern, expected in CLASSES.items() if isinstance(bad, int) else ():
        if re.fullmatch(pattern, name) and code != MPI[f"MPI_ERR_{expected}"]:
            return f"gives class {code}, not MPI_ERR_{expected}"
    text = ctypes.create_string_buffer(MPI["MPI_MAX_ERROR_STRING"])
    library.MPI_Error_string(code, text, byref(c_int()))
    cause = text.value.decode().partition(f"{function.name}: ")[2]
    named = re.search(rf"\b(comm_)?{name}\b", cause)
    return "" if named else f"is not named in: {cause or text.value}"


def misuse(function: Function) -> list[str]:
    """Gives a line for each call, which is empty if all was well."""
    lines = []
    arguments = arguments_of(function)
    for place, (name, (_, *bad_values)) in enumerate(arguments):
        for bad in bad_values:
            label = f"{function.name}:{name}{'[]' if isinstance(bad, ctypes.Array) else ''}"
            if ANYTHING_GOES.fullmatch(label):
                continue
            values = [each[0] for _, each in arguments]
            values[place] = bad
            problem = complaint(function, values, name, bad)
            lines.append(problem and f"{label} {problem}")
            if problem == "is accepted":
                arguments = arguments_of(function)
    return lines


faulthandler.enable()
library.MPI_Init(None, None)
rank = c_int()
library.MPI_Comm_rank(c_int64(MPI["MPI_COMM_WORLD"]), byref(rank))
for predefined in ("MPI_COMM_WORLD", "MPI_COMM_SELF"):
    library.MPI_Comm_set_errhandler(c_int64(MPI[predefined]), c_int64(MPI["MPI_ERRORS_RETURN"]))
session = made("MPI_Session_init", MPI["MPI_INFO_NULL"], MPI["MPI_ERRORS_RETURN"])
intercomm = made("MPI_Intercomm_create", MPI["MPI_COMM_SELF"], 0, MPI["MPI_COMM_WORLD"],
                 1 - rank.value, 0)
if rank.value == 0:
    results = [line for each in read_functions(API / "table")
               if not NEVER_REFUSE.fullmatch(each.name)
               and not each.flags.keys() & {"extra", "cast", "returns", "tool"}
               for line in misuse(each)]
    print(*filter(None, results), f"{results.count('')} calls refused", sep="\n")
library.MPI_Session_finalize(byref(c_void_p(session)))
library.MPI_Finalize()
