"""Writes a function's prototype, its body's prototype, and its entry point in any face."""

from faces import Face
from functions import Function
from kinds import OBJECTS, Glue, Parameter, glue_of, handle_in


def handle_of(parameter: Parameter) -> str:
    """The kind of handle that the parameter brings in, if any."""
    wrapped = parameter.kind in ("freed", "handle", "object")
    return OBJECTS.get(parameter.argument if wrapped else parameter.kind, "")


def names_objects(function: Function) -> bool:
    """Whether a check, here or in the body, may find an object and hold it."""
    return any(each.kind in (*OBJECTS, "in_data", "out_data") or each.argument in OBJECTS
               for each in function.parameters if each.kind != "out")


def first_of(function: Function, *handles: str) -> Parameter | None:
    return next((parameter for handle in handles for parameter in function.parameters
                 if handle_of(parameter) == handle), None)


def glues(function: Function) -> list[Glue]:
    comm = first_of(function, "comm")
    return [glue_of(each, function.large, comm.name if comm else "")
            for each in function.parameters]


def prototype(function: Function, name: str) -> str:
    declared = [text for glue in glues(function) for text in glue.declared]
    declared += ["..."] * function.variadic
    return f"{function.returns} {name}({', '.join(declared) or 'void'})"


def body_prototype(function: Function) -> str:
    received = [glue.received for glue in glues(function)]
    if function.form:
        received += ["enum form form", "MPI_Request *request"]
    received += ["bool wide"] * ("wide" in function.flags)
    return f"{function.returns} {function.body}({', '.join(received) or 'void'});"


def block(head: str, lines: list[str]) -> str:
    return "\n".join([head, "{", *(f"    {line}" for line in lines), "}"])


def body_call(function: Function) -> str:
    passed = [glue.passed for glue in glues(function)]
    if function.form == "FORM_BLOCKING":
        passed += [function.form, "NULL"]
    elif function.form == "FORM_IMMEDIATE":
        passed.insert(-1, function.form)
    elif function.form == "FORM_PERSISTENT":
        passed[-2] = function.form  # no hint changes a collective, so the body does not see them
    passed += [str(function.large).lower()] * ("wide" in function.flags)
    return f"{function.body}({', '.join(passed)})"


def checked_call(function: Function) -> list[str]:
    """Checks the communicator first, since ranks are checked against it."""
    pairs = sorted(zip(function.parameters, glues(function)),
                   key=lambda pair: handle_of(pair[0]) != "comm")
    lines = ["TRY(check_initialized());"] * ("initialized" in function.flags)
    if "tool" in function.flags and function.name != "MPI_T_init_thread":
        lines.append("TRY(check_tools_initialized());")
    if not function.needs_body:
        return [*lines, f"return MPI_T_ERR_{function.flags['tool']};"]
    if "waits" in function.flags or function.form == "FORM_BLOCKING":
        lines.append(f'progress_call = "{function.name}";')
    lines += [line for _, glue in pairs for line in glue.before]
    lines.append(f"int outcome = {body_call(function)};")
    return lines + [line for _, glue in pairs for line in glue.after] + ["return outcome;"]


def error_owner(function: Function) -> str:
    """The last two arguments of raise_error."""
    if "fileless" in function.flags:
        return "HANDLE_FILE, MPI_FILE_NULL"
    owner = first_of(function, "win", "file", "comm", "session", "errhandler")
    if not owner or (owner.kind, owner.argument) == ("freed", "errhandler"):
        return "HANDLE_UNUSED, NULL"
    name = owner.name
    if owner.kind == "freed":
        value = f"{name} ? {handle_in(handle_of(owner), '*' + name)} : NULL"
    else:
        value = handle_in(handle_of(owner), name)
    return f"HANDLE_{handle_of(owner).upper()}, {value}"


def forward(function: Function, callee: str) -> str:
    return f"{callee}({', '.join(name for each in function.parameters for name in each.names)})"


def raising_call(function: Function) -> list[str]:
    return [
        f"int outcome = {forward(function, 'checked_' + function.name)};",
        "if (unlikely(outcome != MPI_SUCCESS))",
        f'    outcome = raise_error("{function.name}", outcome, {error_owner(function)});',
    ]


def guarded_call(function: Function) -> list[str]:
    if "tool" in function.flags:
        return ["lock_enter();", raising_call(function)[0], "lock_leave();",
                "return tool_code(outcome);"]
    if "unlocked" in function.flags:
        call, _, raising = raising_call(function)
        return [call, "if (likely(outcome == MPI_SUCCESS))", "    return outcome;",
                "lock_enter();", raising.strip(), "lock_leave();", "return outcome;"]
    lines = raising_call(function)
    if names_objects(function):
        lines = ["const struct hold *outer = holds;", *lines, "holds_release_to(outer);"]
    return [f'call_enter("{function.name}");', *lines, "call_leave();", "return outcome;"]


def cast(function: Function) -> str:
    return f"return ({function.returns})(intptr_t){function.parameters[0].name};"


def conversion(function: Function, face: Face) -> str:
    """Between a handle and its integer, in a face where the two differ."""
    parameter = function.parameters[0]
    to_integer = function.returns in ("int", "MPI_Fint")
    kind = "HANDLE_" + (parameter.kind if to_integer else function.returns)[4:].upper()
    return f"return abi_handle_{'to' if to_integer else 'from'}_int({kind}, {parameter.name});"


def entry_point(function: Function, face: Face) -> str:
    """PMPI_Name, and MPI_Name as a weak alias that a profiler may replace."""
    parts = []
    if "cast" in function.flags:
        lines = [face.spell(cast(function)) if face.casts else conversion(function, face)]
    elif "returns" in function.flags:
        lines = [f"return {body_call(function)};"]
    else:
        checked = f"checked_{function.name}"
        parts.append(block("static inline " + face.spell(prototype(function, checked)),
                           checked_call(function)))
        lines = guarded_call(function)
    hot = " FLATTEN" if "hot" in function.flags and not function.large else ""
    profiled = face.spell(prototype(function, f"P{function.name}"))
    return "\n".join([
        *parts, f"EXPORTED{hot} {profiled};", block(profiled, lines),
        f"EXPORTED {face.spell(prototype(function, function.name))}",
        f'    __attribute__((weak, alias("P{function.name}")));',
    ])


def early_entry_point(name: str) -> str:
    """The MPIX_ names that a function had before the standard took it in."""
    early = name.replace("MPI_", "MPIX_")
    return "\n".join([
        f'EXPORTED __typeof__(P{name}) P{early} __attribute__((alias("P{name}")));',
        f'EXPORTED __typeof__(P{name}) {early} __attribute__((weak, alias("P{name}")));',
    ])


def absent_entry_point(name: str) -> str:
    """It reads no argument, so none is declared. The daemon knows it by its section."""
    return "\n".join([
        f'EXPORTED int P{name}(void) __attribute__((section("absent")));',
        block(f"int P{name}(void)", [f'return raise_absent("{name}");']),
        f'EXPORTED int {name}(void) __attribute__((weak, alias("P{name}")));',
    ])
