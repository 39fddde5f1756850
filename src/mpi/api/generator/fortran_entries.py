"""Writes the C functions that Fortran calls, with the helpers of src/mpi/fortran.

A routine has a plain entry, which takes a buffer's address. One with buffers also has an entry that
takes their descriptors, and calls the plain one.
"""

import re
from dataclasses import dataclass, field

from entries import block
from fortran_arguments import Argument, Routine

# Only where a buffer begins matters to these.
ADDRESS_ALONE = re.compile(r"MPI_(Get_address|Free_mem|Win_detach|F_sync_reg|Fetch_and_op"
                           r"|Compare_and_swap|File_\w+_end)$")
# These use a buffer for longer than the call or its request lasts, so no copy can stand in for it.
LASTING = re.compile(r"MPI_(Put|Get|Accumulate|Get_accumulate|Win_create|\w*_attach\w*"
                     r"|File_\w+_begin|P(send|recv)_init)(_c)?$")
COMPLETING = re.compile(r"MPI_((Wait|Test)(all|any|some)?|Request_get_status\w*|Start|Startall"
                        r"|Request_free)$")


@dataclass
class Glue:
    passed: str
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


def kind_of(argument: Argument) -> str:
    return f"KIND_{argument.detail.upper()}"


def parameter(argument: Argument) -> str:
    if argument.sort == "callback":
        return f"procedure *{argument.name}"
    c_type = {"handle": "int", "status": "void"}.get(argument.sort, argument.detail)
    return f"{'const ' * (argument.intent == 'in')}{c_type} *{argument.name}"


def trailing_names(routine: Routine) -> list[str]:
    return [f"{each.name}_length" for each in routine.all_of("string")]


def prototype(routine: Routine, suffix: str = "") -> str:
    """The compiler passes the length of each string after all the arguments."""
    parameters = [*map(parameter, routine.arguments), *["int *ierror"] * routine.has_ierror,
                  *(f"size_t {name}" for name in trailing_names(routine))]
    return f"{routine.returns or 'void'} {routine.entry}{suffix}({', '.join(parameters) or 'void'})"


def length_of(routine: Routine, array: Argument) -> str:
    if array.name in ("sendtypes", "recvtypes"):
        if "eighbor" in routine.name:
            return f"neighbor_count(*comm, {str(array.name == 'sendtypes').lower()})"
        ignored = "buffer_in(sendbuf) == face.in_place ? 0 : " * (array.name == "sendtypes")
        return f"{ignored}peer_count(*comm)"
    return next(f"*{name}" for name in ("max_datatypes", "incount", "count") if routine.find(name))


def handle_glue(routine: Routine, argument: Argument) -> Glue:
    name, kind = argument.name, kind_of(argument)
    c_type = f"MPI_{argument.detail.capitalize()}"
    if argument.shape:
        length = length_of(routine, argument)
        if name == "array_of_datatypes":
            return Glue(f"{name}_", [f"void *{name}_ = handles_unset(&scratch, {length});"],
                        [f"handles_out({kind}, {name}, {name}_, {length});"])
        glue = Glue(f"{name}_",
                    [f"void *{name}_ = handles_in(&scratch, {kind}, {name}, {length});"])
        if argument.intent == "inout":
            glue.after = [f"handles_out({kind}, {name}, {name}_, {length});"]
        return glue
    if argument.intent == "in":
        return Glue(f"handle_in({kind}, *{name})")
    if argument.intent == "out":
        return Glue(f"&{name}_", [f"{c_type} {name}_ = HANDLE_UNSET;"],
                    [f"handle_give({kind}, {name}, {name}_);"])
    return Glue(f"&{name}_", [f"{c_type} {name}_ = handle_in({kind}, *{name});"],
                [f"handle_update({kind}, {name}, {name}_);"])


def string_glue(argument: Argument) -> Glue:
    name = argument.name
    if argument.intent == "in":
        keeps_indent = name.endswith("_name") and name != "port_name" or name == "string"
        convert = "string_in" if keeps_indent else "word_in"
        return Glue(f"{convert}(&scratch, {name}, {name}_length)")
    return Glue(f"{name}_", [f'char {name}_[STRING_MAX] = "";'],
                ["if (error == MPI_SUCCESS)", f"    string_out({name}, {name}_length, {name}_);"])


def glue_of(routine: Routine, argument: Argument) -> Glue:
    name = argument.name
    if argument.sort == "handle":
        return handle_glue(routine, argument)
    if argument.sort == "string":
        return string_glue(argument)
    if argument.sort in ("buffer", "status"):
        return Glue(f"{argument.sort}_in({name})")
    if argument.kind in ("weights", "out_weights"):
        return Glue(f"weights_in({name})")
    if name == "ranges":
        return Glue("(void *)ranges")
    if name == "index" and not argument.shape:
        return Glue(name, ["*index = MPI_UNDEFINED;"], ["indices_out(index, 1);"])
    if name == "array_of_indices":
        return Glue(name, ["*outcount = MPI_UNDEFINED;"], [f"indices_out({name}, *outcount);"])
    return Glue(f"*{name}" if argument.intent == "in" and not argument.shape else name)


def staging_glue(routine: Routine) -> Glue:
    """Copies of array sections follow their requests."""
    requests = routine.all_of("handle")[0]
    count = length_of(routine, requests) if requests.shape else "1"
    before = [f"struct staged *staged = staged_take({requests.name}, {count});"]
    if routine.name == "MPI_Request_free":
        before.append("staged = staged_abandon(staged);")
    before += ["staged_start(staged);"] * routine.name.startswith("MPI_Start")
    return Glue("", before, [f"staged_settle(staged, {requests.name});"])


def plain_entry(routine: Routine) -> str:
    glues = [glue_of(routine, each) for each in routine.arguments]
    call = f"{routine.name}({', '.join(glue.passed for glue in glues)})"
    if not routine.has_ierror:
        return block(prototype(routine), [f"{'return ' * bool(routine.returns)}{call};"])
    if COMPLETING.match(routine.name):
        glues.append(staging_glue(routine))
    lines = [*(line for glue in glues for line in glue.before), f"int error = {call};",
             *(line for glue in glues for line in glue.after)]
    if any("&scratch" in line for line in lines):
        lines = ["struct scratch scratch;", "scratch_begin(&scratch);", *lines,
                 "scratch_end(&scratch);"]
    return block(prototype(routine), [*lines, "give_error(ierror, error);"])


def detach_entries(routine: Routine) -> str:
    """Only mpi_f08 has a place for the buffer's address."""
    passed = [glue_of(routine, each).passed for each in routine.arguments]
    lines = ["void *address = NULL;",
             f"give_error(ierror, {routine.name}({', '.join(passed)}));".replace("buffer_addr",
                                                                                 "&address")]
    return "\n\n".join([block(prototype(routine), ["(void)buffer_addr;", *lines]),
                        block(prototype(routine, "_f08"),
                              [*lines, "*(void **)buffer_addr = buffer_out(address);"])])


def described_by(routine: Routine, buffer: Argument) -> tuple[Argument, ...]:
    """The count and datatype that say all that is used of the buffer, and serve nothing else."""
    start = routine.arguments.index(buffer) + 1
    following = routine.arguments[start:start + 2]
    if buffer.kind in ("in_data", "out_data") or [each.name for each in following] == (
            ["count", "datatype"] if buffer.name == "buffer" else
            ["origin_count", "origin_datatype"]):
        return following
    return ()


def sections_entry(routine: Routine) -> str:
    head = prototype(routine, "_sections")
    passed = {each.name: each.name for each in routine.arguments}
    buffers = routine.all_of("buffer")

    def call(ierror: str) -> str:
        names = [*passed.values(), *[ierror] * routine.has_ierror, *trailing_names(routine)]
        return f"{routine.entry}({', '.join(names)});"

    if ADDRESS_ALONE.match(routine.name):
        passed |= {each.name: f"descriptor_address({each.name})" for each in buffers}
        return block(head, [call("ierror")])
    may_copy = str(not LASTING.match(routine.name)).lower()
    lines = [f"struct sections sections = {{.may_copy = {may_copy}}};"]
    for buffer in buffers:
        given = f"&sections, {buffer.name}, {str(buffer.intent != 'in').lower()}"
        passed[buffer.name] += "_"
        if not described_by(routine, buffer):
            lines.append(f"void *{buffer.name}_ = section_in({given});")
            continue
        count, datatype = (each.name for each in described_by(routine, buffer))
        lines += [f"int {datatype}_ = *{datatype};",
                  f"void *{buffer.name}_ = section_typed({given}, *{count}, &{datatype}_);",
                  f"{described_by(routine, buffer)[0].detail} {count}_ = "
                  f"{datatype}_ == *{datatype} ? *{count} : 1;"]
        passed |= {count: f"&{count}_", datatype: f"&{datatype}_"}
    owners = [f"{kind_of(each)}, *{each.name}" for each in routine.all_of("handle")
              if each.intent == "in" and each.detail in ("comm", "file", "session", "win")]
    owner = owners[0] if owners else "KIND_COMM, face.comm_self"
    request = "error ? NULL : request" if routine.find("request") else "NULL"
    return block(head, [
        *lines, "int error;", "if (sections.refusal)",
        f"    error = sections_refuse(&sections, {owner});", "else", f"    {call('&error')}",
        f"sections_end(&sections, {request}, {str('_init' in routine.name).lower()});",
        "give_error(ierror, error);"])


def takes_sections(routine: Routine) -> bool:
    return routine.in_f08 and bool(routine.all_of("buffer"))


def entry_of(routine: Routine, descriptors: bool) -> str:
    """The entry of a routine of mpi_f08."""
    if descriptors and takes_sections(routine):
        return f"{routine.entry}_sections"
    return routine.entry + "_f08" * bool(routine.find("buffer_addr"))


def prototypes(routine: Routine) -> list[str]:
    suffixes = {"", entry_of(routine, True).removeprefix(routine.entry)}
    return [prototype(routine, suffix) + ";" for suffix in sorted(suffixes)]


def definitions(routine: Routine, handwritten: set[str]) -> list[str]:
    if routine.find("buffer_addr"):
        return [detach_entries(routine)]
    parts = [] if routine.entry in handwritten else [plain_entry(routine)]
    return parts + [sections_entry(routine)] if takes_sections(routine) else parts
