"""Writes mpif.h, and the parts of the modules mpi and mpi_f08 that follow from the table."""

import textwrap

from constants import HANDLES, STANDARD, Families
from fortran_arguments import Argument, Routine

KINDS = {"MPI_Aint": "MPI_ADDRESS_KIND", "MPI_Count": "MPI_COUNT_KIND",
         "MPI_Offset": "MPI_OFFSET_KIND"}
OWN_CONSTANTS = {"MPI_ADDRESS_KIND": 8, "MPI_COUNT_KIND": 8, "MPI_OFFSET_KIND": 8,
                 "MPI_INTEGER_KIND": 4}
# The types of these cannot tell them from their ordinary forms, so they keep their own names.
OWN_GENERICS = {"MPI_Op_create_c", "MPI_Register_datarep_c"}
PREFIXES = ("", "P")


def constants_of(families: Families) -> list[tuple[str, str, int]]:
    """Each has a name, a C type and a value."""
    found = [(name, "int", value) for name, value in OWN_CONSTANTS.items()]
    for family, members in families.items():
        for each in members:
            is_value = each.c_type in ("int", "MPI_Offset") or family in HANDLES
            if not is_value or each.c_type == "-" or each.name.startswith("MPI_T_"):
                continue
            name, value = each.name, int(each.values[STANDARD], 0)
            if family == "fortran_status":  # indices begin at 1
                name, value = name.replace("_F_", "_"), value + (not name.endswith("SIZE"))
            found.append((name, each.c_type, value - name.startswith("MPI_MAX_")))  # no NUL
    return found


def integer(c_type: str) -> str:
    return f"integer({KINDS[c_type]})" if c_type in KINDS else "integer"


def header_constants(families: Families) -> str:
    """Lines that are right in both fixed and free form."""
    return "\n".join(f"      {integer(c_type)} {name}\n      parameter ({name}={value})"
                     for name, c_type, value in constants_of(families))


def module_constants(families: Families, handles: bool, f08: bool) -> str:
    lines = []
    for name, c_type, value in constants_of(families):
        if (c_type not in ("int", *KINDS)) != handles:
            continue
        lines.append(f"  type({c_type}), parameter :: {name} = {c_type}({value})" if f08 else
                     f"  {integer(c_type)}, parameter :: {name} = {value}")
    return "\n".join(lines)


def handle_types() -> str:
    lines = []
    for name in (f"MPI_{each.capitalize()}" for each in HANDLES):
        lines += [f"  type, bind(c) :: {name}", "    integer(c_int) :: MPI_VAL", "  end type"]
    for operator, word in (("==", "equal"), ("/=", "differ")):
        lines.append(f"  interface operator({operator})")
        for handle in HANDLES:
            lines += [f"    elemental logical function skiff_{handle}_{word}(a, b)", "      import",
                      "      implicit none",
                      f"      type(MPI_{handle.capitalize()}), intent(in) :: a, b",
                      "    end function"]
        lines.append("  end interface")
    return "\n".join(lines)


def buffer_declaration(argument: Argument, f08: bool) -> list[str]:
    name = argument.name
    if not f08:
        return [f"!GCC$ attributes no_arg_check :: {name}", f"!DIR$ ignore_tkr {name}",
                f"real :: {name}(*)"]
    return [f"type(*), asynchronous{', intent(in)' * (argument.intent == 'in')} :: {name}(..)"]


def declaration(argument: Argument, f08: bool) -> list[str]:
    """What may be a sentinel, or be left as it was, has no intent."""
    name, sort, shape = argument.name, argument.sort, argument.shape
    if sort == "buffer" or (name == "buffer_addr" and not f08):
        return buffer_declaration(argument, f08)
    if sort == "callback":
        return [f"procedure({argument.detail}) :: {name}" if f08 else f"external :: {name}"]
    if sort == "status" and not f08 and argument.kind != "f08":
        sort, shape = "integer", f"(MPI_STATUS_SIZE{',*' * bool(shape)})"
    base = {
        "integer": integer(argument.detail),
        "logical": "logical",
        "handle": f"type(MPI_{argument.detail.capitalize()})" if f08 else "integer",
        "status": "type(MPI_Status)",
        "pointer": "type(c_ptr)" if f08 or argument.kind == "cptr" else integer("MPI_Aint"),
        "string": "character(*)",
    }[sort]
    has_intent = argument.intent == "in" or (f08 and argument.intent == "out" and sort != "string")
    return [f"{base}{f', intent({argument.intent})' * has_intent} :: {name}{shape}"]


def interface_body(routine: Routine, name: str, f08: bool) -> list[str]:
    unit = "function" if routine.returns else "subroutine"
    names = [each.name for each in routine.arguments] + ["ierror"] * routine.has_ierror
    head = textwrap.wrap(f"{unit} {name}({', '.join(names)})", 90, subsequent_indent="    ")
    lines = ["import", "implicit none"]
    lines += [line for each in routine.arguments for line in declaration(each, f08)]
    if routine.has_ierror:
        lines.append(f"integer{', optional' * f08}, intent(out) :: ierror")
    if routine.returns:
        result = "double precision" if routine.returns == "double" else integer(routine.returns)
        lines.append(f"{result} :: {name}")
    return [*(f"{line} &" for line in head[:-1]), head[-1], *(f"  {line}" for line in lines),
            f"end {unit}"]


def interface(name: str, bodies: list[list[str]]) -> str:
    return "\n".join([f"  interface {name}".rstrip(),
                      *(f"    {line}" for body in bodies for line in body), "  end interface"])


def with_c_pointer(routine: Routine) -> Routine:
    return Routine(f"{routine.name}_cptr", tuple(
        Argument(each.name, each.sort, each.detail, each.intent, kind="cptr")
        if each.name == "baseptr" else each for each in routine.arguments))


def mpi_interfaces(routines: list[Routine]) -> str:
    parts = []
    for routine in (each for each in routines if not each.is_large and not each.removed):
        forms = [routine, with_c_pointer(routine)] if routine.find("baseptr") else [routine]
        parts += [interface(f"{prefix}{routine.name}" * (len(forms) > 1),
                            [interface_body(form, prefix + form.name, False) for form in forms])
                  for prefix in PREFIXES]
    return "\n".join(parts)


def f08_name(routine: Routine) -> str:
    return f"{routine.name}_f08{'ts' * bool(routine.all_of('buffer'))}"


def widths(routine: Routine) -> list[bool]:
    return [each.detail in KINDS for each in routine.arguments]


def f08_interfaces(routines: list[Routine]) -> str:
    """A large form that only has counts in place of addresses is the ordinary one."""
    generics: dict[str, list[Routine]] = {}
    for routine in (each for each in routines if each.in_f08):
        name = routine.name if routine.name in OWN_GENERICS else routine.name.removesuffix("_c")
        forms = generics.setdefault(name, [])
        if widths(routine) not in map(widths, forms):
            forms.append(routine)
    return "\n".join(interface(prefix + name, [interface_body(form, prefix + f08_name(form), True)
                                               for form in forms])
                     for name, forms in generics.items() for prefix in PREFIXES)
