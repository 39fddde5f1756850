"""Sees the table's functions as Fortran does.

An argument's sort follows from its C type. The standard gives one name to one meaning throughout,
so what C's types leave unsaid, such as which integers are logicals, follows from the name.
"""

import re
from dataclasses import dataclass, replace

from constants import HANDLES
from functions import Function
from kinds import Parameter, glue_of

DECLARATION = re.compile(r"(const )?(\w+) (\**)(\w+)((?:\[\d*\])*)")
LOGICALS = {"commute", "flag", "high", "is_set", "logical_false", "logical_true", "periods",
            "remain_dims", "reorder", "weighted"}
SHAPES = {"ranges": "(3,*)", "array_of_argv": "(count,*)"}

# MPI 1's attributes are default integers, and Fortran has other names for some of their arguments.
NARROW = {"MPI_Attr_get", "MPI_Attr_put", "MPI_Keyval_create"}
NARROW_NAMES = {"comm_copy_attr_fn": "copy_fn", "comm_delete_attr_fn": "delete_fn",
                "comm_keyval": "keyval"}
DEPRECATED = {*NARROW, "MPI_Attr_delete", "MPI_Keyval_free"}
TAKE_NO_COMMAND_LINE = {"MPI_Init", "MPI_Init_thread", "MPI_Info_create_env"}


@dataclass(frozen=True)
class Argument:
    name: str
    sort: str  # integer, logical, handle, status, buffer, pointer, string or callback
    detail: str = "int"  # the C type, or the kind of handle
    intent: str = "in"
    shape: str = ""
    kind: str = ""  # as in the table


@dataclass(frozen=True)
class Routine:
    name: str
    arguments: tuple[Argument, ...]
    returns: str = ""  # a function's C type
    has_ierror: bool = True
    removed: bool = False  # it has no interface in any module

    @property
    def entry(self) -> str:
        """The C function that all of its linker names stand for."""
        return "fortran" + self.name.lower().removeprefix("mpi")

    @property
    def is_large(self) -> bool:
        return self.name.endswith("_c")

    @property
    def in_f08(self) -> bool:
        return not self.removed and self.name not in DEPRECATED

    def all_of(self, sort: str) -> list[Argument]:
        return [each for each in self.arguments if each.sort == sort]

    def find(self, name: str) -> Argument | None:
        return next((each for each in self.arguments if each.name == name), None)


def sort_of(function: Function, c_type: str, name: str) -> tuple[str, str]:
    handle = c_type.removeprefix("MPI_").lower()
    if name in LOGICALS:
        return "logical", "int"
    if name in ("attribute_val", "extra_state"):
        return "integer", "int" if function.name in NARROW else "MPI_Aint"
    if name in ("baseptr", "buffer_addr"):
        return "pointer", "void"
    if handle in HANDLES:
        return "handle", handle
    if "_function" in c_type:
        return "callback", c_type
    if function.extra == "removed" and c_type == "MPI_Aint":
        return "integer", "int"
    return {"void": "buffer", "char": "string", "MPI_Status": "status"}.get(c_type,
                                                                            "integer"), c_type


def argument_of(function: Function, parameter: Parameter, declaration: str) -> Argument:
    match = DECLARATION.fullmatch(declaration)
    if not match:
        raise ValueError(f"{function.name}: Fortran has no form for {declaration!r}")
    const, c_type, stars, name, brackets = match.groups()
    sort, detail = sort_of(function, c_type, name)
    is_value = c_type == "void" and sort == "integer" and parameter.kind != "out"
    if const or not (stars or brackets) or is_value or name in SHAPES or sort == "callback":
        intent = "in"
    elif sort == "string":
        intent = "in" if brackets else "out"
    else:
        intent = "out" if parameter.kind == "out" and not name.startswith("logical_") else "inout"
    if function.name == "MPI_Keyval_create":
        name = NARROW_NAMES.get(name, name)
    name = "err" if name == "error" else name
    shape = SHAPES.get(name, "(*)" if brackets or parameter.kind == "statuses" else "")
    return Argument(name, sort, detail, intent, shape, parameter.kind)


def routine_of(function: Function) -> Routine:
    arguments = tuple(argument_of(function, parameter, declaration)
                      for parameter in function.parameters
                      if function.name not in TAKE_NO_COMMAND_LINE
                      or parameter.name not in ("argc", "argv")
                      for declaration in glue_of(parameter, function.large, "").declared)
    returns = function.flags.get("returns", "")
    return Routine(function.name, arguments, returns, not returns and not function.variadic,
                   function.extra == "removed")


def fortran_alone() -> list[Routine]:
    """What C has no need of."""
    words = Argument("f_status", "integer", shape="(*)")
    status = Argument("f08_status", "status", "MPI_Status", kind="f08")
    return [
        Routine("MPI_F_sync_reg", (Argument("buf", "buffer", "void", "inout"),), has_ierror=False),
        Routine("MPI_Status_f2f08", (words, replace(status, intent="inout"))),
        Routine("MPI_Status_f082f", (status, replace(words, intent="inout"))),
    ]


def routines_of(functions: list[Function]) -> list[Routine]:
    return [routine_of(each) for each in functions
            if not each.flags.keys() & {"tool", "cast"} and each.extra in ("", "removed")
            ] + fortran_alone()
