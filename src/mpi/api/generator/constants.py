"""Reads the table of constants, and writes it as C for mpi.h and for each face."""

from dataclasses import dataclass
from pathlib import Path

ENUMERATIONS = {"MPI_T_CB_": "MPI_T_cb_safety", "MPI_T_SOURCE_": "MPI_T_source_order"}

# The families that are kinds of object, and those of plain integers that the faces translate.
HANDLES = ("comm", "datatype", "errhandler", "file", "group", "info", "message", "op", "request",
           "session", "win")
BIT_SETS = ("amode", "assertion")
SENTINELS = ("rank", "tag")
TRANSLATED = (*BIT_SETS, "combiner", "comparison", "distribution", "distribution_argument", "error",
              "flavor", "keyval", "lock_type", "memory_model", "order", "rank", "split_type", "tag",
              "thread_level", "topology", "typeclass", "whence",
              "binding", "scope", "variable_class", "verbosity")
WAYS = ("in", "out")

# The limits that call/face.h gives to the bodies.
LIMITS = ("MPI_MAX_ERROR_STRING", "MPI_MAX_INFO_KEY", "MPI_MAX_OBJECT_NAME",
          "MPI_MAX_PROCESSOR_NAME")

STANDARD = "standard"  # the face whose values the library itself uses


@dataclass(frozen=True)
class Constant:
    name: str
    values: dict[str, str]  # by face, for those that have it
    c_type: str

    @property
    def standard(self) -> str:
        return self.values[STANDARD]


Families = dict[str, list[Constant]]


def read_constants(path: Path) -> Families:
    families: Families = {}
    family: list[Constant] = []
    heading, *lines = (line for line in path.read_text().splitlines()
                       if line and not line.startswith("#"))
    faces = heading.split()[1:-1]
    for line in lines:
        if line.startswith("["):
            family = families.setdefault(line.strip("[]"), [])
        else:
            name, *values, c_type = line.split(maxsplit=len(faces) + 1)
            given = {face: value for face, value in zip(faces, values) if value != "-"}
            family.append(Constant(name, given, c_type))
    return families


def definition(constant: Constant) -> str:
    if constant.c_type != "int":
        return f"#define {constant.name} (({constant.c_type}){constant.standard})"
    if constant.standard.startswith("-"):
        return f"#define {constant.name} ({constant.standard})"
    return f"#define {constant.name} {constant.standard}"


def definitions(families: Families) -> str:
    """The constants as mpi.h gives them."""
    blocks = [
        "\n".join(definition(each) for each in family
                  if each.c_type != "-" and not each.name.startswith(tuple(ENUMERATIONS)))
        for family in families.values()
    ]
    for prefix, c_type in ENUMERATIONS.items():
        members = ",\n".join(f"    {each.name} = {each.standard}"
                             for family in families.values() for each in family
                             if each.name.startswith(prefix))
        blocks.append(f"typedef enum {c_type} {{\n{members}\n}} {c_type};")
    return "\n\n".join(blocks)


def switch(pairs: list[tuple[str, str]], default: str) -> str:
    cases = {int(old, 0): new for old, new in reversed(pairs)}
    lines = [f"    case (int){old}: return (int){new};" for old, new in sorted(cases.items())]
    return "\n".join(["    switch (value) {", *lines, f"    default: return {default};", "    }"])


def pairs_of(family: list[Constant], face: str, way: str) -> list[tuple[str, str]]:
    pairs = [(each.values[face], each.standard) for each in family if face in each.values]
    return pairs if way == "in" else [(ours, theirs) for theirs, ours in pairs]


def translator_prototypes() -> str:
    return "\n".join(f"int face_{name}_{way}(int value);" for name in TRANSLATED for way in WAYS)


def translation(name: str, pairs: list[tuple[str, str]]) -> str:
    """What is not of the family passes unchanged, for the body to refuse. But a bad rank or tag
    that is a sentinel on the other side is exchanged for one that is bad there."""
    if all(old == new for old, new in pairs):
        return "    return value;"
    if name in SENTINELS:
        olds, news = ({int(pair[side], 0) for pair in pairs} for side in (0, 1))
        bad = [(str(old), str(new)) for old, new in zip(sorted(news - olds), sorted(olds - news))]
        return f"    if (likely(value >= 0))\n        return value;\n{switch(pairs + bad, 'value')}"
    if name not in BIT_SETS:
        return switch(pairs, "value")
    bits = "".join(f" | (value & {old} ? {new} : 0)" for old, new in pairs)
    return f"    return (value & ~({' | '.join(old for old, _ in pairs)})){bits};"


def translators(families: Families, face: str) -> str:
    """A face's functions that carry each family's values in from the user, and back out."""
    return "\n\n".join(f"int face_{name}_{way}(int value)\n{{\n"
                       f"{translation(name, pairs_of(families[name], face, way))}\n}}"
                       for name in TRANSLATED for way in WAYS)


def limits(families: Families, face: str) -> str:
    return "\n".join(f"const int {each.name.replace('MPI', 'face').lower()} = {each.values[face]};"
                     for each in families["limit"] if each.name in LIMITS)


def face_header(families: Families, face: str) -> str:
    """A face's values under names of their own, and the translation of predefined handles."""
    parts = ["\n".join(f"#define {each.name.replace('MPI', face.upper(), 1)} ({each.values[face]})"
                       for name in ("special", "limit", "error") for each in families[name]
                       if face in each.values)]
    for way in WAYS:
        parts += [f"static inline int {face}_{name}_{way}(int value)\n{{\n"
                  f"{switch(pairs_of(families[name], face, way), '0')}\n}}" for name in HANDLES]
        choices = "".join(f"    if (kind == HANDLE_{name.upper()})\n"
                          f"        return {face}_{name}_{way}(value);\n" for name in HANDLES)
        head = f"static inline int {face}_predefined_{way}(enum handle_kind kind, int value)"
        parts.append(f"{head}\n{{\n{choices}    return 0;\n}}")
    return "\n\n".join(parts)
