"""The kinds of parameter in the table: how each is declared, checked and handed to a body.

    KIND                  THE USER PASSES             THE BODY GETS
    a C type              that type                   the same, unchecked
    A|B                   A, or B in the _c form      int64_t, unchecked
    count                 int|MPI_Count               int64_t, not negative (MPI_ERR_COUNT)
    length, natural       int                         int, not negative (MPI_ERR_COUNT, _ARG)
    numbers<A|B>          const A[]|const B[]         struct numbers, unchecked
    text                  const char *                the same, not NULL
    destination, source, root, tag, any_tag           int, checked against the communicator
    a family (order...)   int                         int, with the standard ABI's value
    in_buffer, out_buffer const void *, void *        the same, with the standard's MPI_IN_PLACE
    in_data, out_data     a buffer, count and type    const struct span *, checked
    weights, out_weights  const int *, int *          the same, with the standard's MPI_UNWEIGHTED
    a key of OBJECTS      a handle                    a pointer to the object, checked
    object<H>             a handle                    its struct object, as MPI_FILE_NULL has too
    handle<H>             a handle                    the standard ABI's handle, unchecked
    handles<H>, out_handles<H>  an array of handles   struct handles *, unchecked
    freed<object>         a pointer to a handle       the object; on success the handle is nulled
    pointed<object>       a pointer to a handle       the object
    out<X>, inout<X>      a pointer, not NULL         a pointer to the handle, family, number or C
                                                      type X, as the body would get it. A number
                                                      too big for an int becomes MPI_UNDEFINED
    status                MPI_Status *                struct statuses *, or NULL if it is ignored
    statuses              MPI_Status[]                the same
    in_status, inout_status                           the same, never NULL
"""

import re
from dataclasses import dataclass, field

from constants import HANDLES, TRANSLATED

# Each has a check_NAME in its subject's check.h, and is a kind of handle.
OBJECTS = {
    "comm": "comm", "intracomm": "comm", "intercomm": "comm",
    "datatype": "datatype", "committed": "datatype",
    "info": "info", "hints": "info",
    "errhandler": "errhandler", "file": "file", "group": "group", "op": "op", "session": "session",
    "win": "win",
}

# Integers that have a check_NAME: the family of their constants, if any, and whether the check
# needs the communicator.
INTEGERS = {
    "destination": ("rank", True), "source": ("rank", True), "root": ("rank", True),
    "tag": ("tag", False), "any_tag": ("tag", False),
}

FAMILIES = (*TRANSLATED, "code")


@dataclass(frozen=True)
class Parameter:
    kind: str
    argument: str  # what stands in angle brackets
    names: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.names[0]


@dataclass
class Glue:
    """The C that one parameter needs. Its local variable is its name and an underscore."""
    declared: list[str]
    received: str
    passed: str
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


def declare(c_type: str, name: str) -> str:
    """Puts the name where C wants it: declare("int[][3]", "ranges")."""
    base, bracket, rest = c_type.partition("[")
    plain = base.rstrip("*")
    return f"{plain} {base[len(plain):]}{name}{bracket}{rest}"


def choose(types: str, large: bool) -> str:
    return types.split("|")[-1 if large else 0]


def handle_type(handle: str) -> str:
    return f"MPI_{handle.capitalize()}"


def handle_in(handle: str, value: str) -> str:
    if handle == "file":  # a pointer in every ABI
        return f"abi_file_in({value})"
    return f"abi_handle_in(HANDLE_{handle.upper()}, {value})"


def handle_out(handle: str, value: str) -> str:
    if handle == "file":
        return f"abi_file_out({value})"
    return f"abi_handle_out(HANDLE_{handle.upper()}, {value})"


def check(what: str, name: str, *values: str) -> str:
    return f'TRY(check_{what}("{name}", {", ".join(values or (name,))}));'


def simple(c_type: str, name: str, passed: str = "", checks: tuple[str, ...] = ()) -> Glue:
    return Glue([declare(c_type, name)], declare(c_type, name), passed or name, list(checks))


def object_glue(kind: str, name: str, pointer: bool = False) -> Glue:
    handle = OBJECTS[kind]
    value = f"*{name}" if pointer else name
    before = [check("pointer", name)] if pointer else []
    before += [f"struct {handle} *{name}_ = NULL;",
               check(kind, name, handle_in(handle, value), f"&{name}_")]
    return Glue([f"{handle_type(handle)} {value}"], f"struct {handle} *{name}", f"{name}_", before)


def header_glue(handle: str, name: str) -> Glue:
    return Glue([f"{handle_type(handle)} {name}"], "struct object *object", f"{name}_",
                [f"struct object *{name}_ = NULL;",
                 check("object", name, f"HANDLE_{handle.upper()}", handle_in(handle, name),
                       f"&{name}_")])


def freed_glue(kind: str, name: str) -> Glue:
    glue = object_glue(kind, name, pointer=True)
    null = handle_out(OBJECTS[kind], f"MPI_{OBJECTS[kind].upper()}_NULL")
    glue.after = ["if (outcome == MPI_SUCCESS)", f"    *{name} = {null};"]
    return glue


def data_glue(parameter: Parameter, large: bool) -> Glue:
    buffer, count, datatype = parameter.names
    const = "const " if parameter.kind == "in_data" else ""
    handle = handle_in("datatype", datatype)
    span = f"struct span {buffer}_ = {{abi_buffer_in({buffer}), {count}, &{datatype}_->layout}};"
    return Glue(
        [f"{const}void *{buffer}", f"{choose('int|MPI_Count', large)} {count}",
         f"MPI_Datatype {datatype}"],
        f"const struct span *{buffer}", f"&{buffer}_",
        [check("count", count), f"struct datatype *{datatype}_ = NULL;",
         check("data_type", datatype, handle, count, f"&{datatype}_"),
         span, check("span", buffer, f"&{buffer}_")])


def output_glue(parameter: Parameter, large: bool) -> Glue:
    name, what = parameter.name, parameter.argument
    local = f"{name}_"
    if what in HANDLES:
        theirs = ours = handle_type(what)
        given, unset = handle_in(what, f"*{name}"), f"MPI_{what.upper()}_NULL"
        after = [f"*{name} = {handle_out(what, local)};"]
    elif what in FAMILIES:
        theirs = ours = "int"
        given, unset = f"face_{what}_in(*{name})", "0"
        after = ["if (outcome == MPI_SUCCESS)", f"    *{name} = face_{what}_out({local});"]
    elif "|" in what:
        theirs, ours = choose(what, large), "int64_t"
        given, unset = f"*{name}", "0"
        value = f"{local} == (int){local} ? (int){local} : MPI_UNDEFINED"
        after = ["if (outcome == MPI_SUCCESS)",
                 f"    *{name} = {value if theirs == 'int' else local};"]
    else:
        return simple(f"{what}*", name, checks=(check("pointer", name),))
    start = given if parameter.kind == "inout" else unset
    return Glue([f"{theirs} *{name}"], f"{ours} *{name}", f"&{local}",
                [check("pointer", name), f"{ours} {local} = {start};"], after)


def status_glue(kind: str, name: str) -> Glue:
    const = "const " if kind == "in_status" else ""
    ours = f"{const}struct statuses *"
    before = [f"{ours}{name}_ = {name} == ABI_STATUS_IGNORE ? NULL : ({ours}){name};"]
    if kind in ("in_status", "inout_status"):
        before.append(check("pointer", name, f"{name}_"))
    return Glue([f"{const}MPI_Status *{name}"], f"{ours}{name}", f"{name}_", before)


def array_glue(parameter: Parameter, large: bool) -> Glue:
    name = parameter.name
    if parameter.kind == "numbers":
        c_type = choose(parameter.argument, large)
        return Glue([f"const {c_type} {name}[]"], f"struct numbers {name}",
                    f"(struct numbers){{{name}, {str(c_type != 'int').lower()}}}")
    const = "const " if parameter.kind == "handles" else ""
    return Glue([f"{const}{handle_type(parameter.argument)} {name}[]"],
                f"{const}struct handles *{name}", f"({const}struct handles *){name}")


def scalar_glue(kind: str, name: str, large: bool, comm: str) -> Glue:
    if kind in INTEGERS:
        family, needs_comm = INTEGERS[kind]
        value = f"face_{family}_in({name})"
        return simple("int", name, value, (check(kind, name, value, *[f"{comm}_"] * needs_comm),))
    if kind in FAMILIES:
        return simple("int", name, f"face_{kind}_in({name})")
    if kind == "count":
        return Glue([f"{choose('int|MPI_Count', large)} {name}"], f"int64_t {name}", name,
                    [check("count", name)])
    if kind in ("length", "natural"):
        return simple("int", name, checks=(check("count" if kind == "length" else kind, name),))
    if kind == "text":
        return simple("const char*", name, checks=(check("pointer", name),))
    if kind in ("in_buffer", "out_buffer"):
        return simple("const void*" if kind == "in_buffer" else "void*", name,
                      f"abi_buffer_in({name})")
    if kind in ("weights", "out_weights"):
        return simple("const int[]" if kind == "weights" else "int[]", name,
                      f"face_weights_in({name})")
    if not re.match(r"(const )?(int|char|void|double|MPI_\w+)\b", kind):
        raise ValueError(f"{name} has the unknown kind {kind!r}")
    if "|" in kind:
        return Glue([declare(choose(kind, large), name)], f"int64_t {name}", name)
    return simple(kind, name)


def glue_of(parameter: Parameter, large: bool, comm: str) -> Glue:
    """comm names the parameter that ranks are checked against."""
    kind, name, argument = parameter.kind, parameter.name, parameter.argument
    if kind in OBJECTS:
        return object_glue(kind, name)
    if kind == "pointed":
        return object_glue(argument, name, pointer=True)
    if kind == "freed":
        return freed_glue(argument, name)
    if kind == "object":
        return header_glue(argument, name)
    if kind == "handle":
        return simple(handle_type(argument), name, handle_in(argument, name))
    if kind in ("in_data", "out_data"):
        return data_glue(parameter, large)
    if kind in ("out", "inout"):
        return output_glue(parameter, large)
    if kind in ("status", "statuses", "in_status", "inout_status"):
        return status_glue(kind, name)
    if kind in ("numbers", "handles", "out_handles"):
        return array_glue(parameter, large)
    return scalar_glue(kind, name, large, comm)
