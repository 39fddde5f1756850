"""Reads the table of constants, and writes it as C for mpi.h and for the MPICH face."""

from dataclasses import dataclass
from pathlib import Path

ENUMERATIONS = {"MPI_T_CB_": "MPI_T_cb_safety", "MPI_T_SOURCE_": "MPI_T_source_order"}

# The families that are kinds of object, and those of plain integers that the faces translate.
HANDLES = ("comm", "datatype", "errhandler", "group", "info", "message", "op", "request", "session")
TRANSLATED = ("combiner", "comparison", "distribution", "distribution_argument", "error", "keyval",
              "order", "rank", "split_type", "tag", "thread_level", "topology", "typeclass")
WAYS = ("in", "out")


@dataclass(frozen=True)
class Constant:
    name: str
    standard: str
    mpich: str
    c_type: str


Families = dict[str, list[Constant]]


def read_constants(path: Path) -> Families:
    families: Families = {}
    family: list[Constant] = []
    for line in path.read_text().splitlines():
        if line.startswith("["):
            family = families.setdefault(line.strip("[]"), [])
        elif line and not line.startswith("#"):
            family.append(Constant(*line.split(maxsplit=3)))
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
                  if not each.name.startswith(tuple(ENUMERATIONS)))
        for family in families.values()
    ]
    for prefix, c_type in ENUMERATIONS.items():
        members = ",\n".join(f"    {each.name} = {each.standard}"
                             for family in families.values() for each in family
                             if each.name.startswith(prefix))
        blocks.append(f"typedef enum {c_type} {{\n{members}\n}} {c_type};")
    return "\n\n".join(blocks)


def is_translated(constant: Constant) -> bool:
    return constant.mpich != "-"


def switch(pairs: list[tuple[str, str]], default: str) -> str:
    cases = {int(old, 0): new for old, new in reversed(pairs)}
    lines = [f"    case (int){old}: return (int){new};" for old, new in sorted(cases.items())]
    return "\n".join(["    switch (value) {", *lines, f"    default: return {default};", "    }"])


def pairs_of(family: list[Constant], way: str) -> list[tuple[str, str]]:
    return [(each.mpich, each.standard) if way == "in" else (each.standard, each.mpich)
            for each in family if is_translated(each)]


def translator_prototypes() -> str:
    return "\n".join(f"int face_{name}_{way}(int value);" for name in TRANSLATED for way in WAYS)


def translators(families: Families, mpich: bool) -> str:
    """A face's functions that carry each family's values in from the user, and back out."""
    return "\n\n".join(
        f"int face_{name}_{way}(int value)\n{{\n"
        + (switch(pairs_of(families[name], way), "value") if mpich else "    return value;")
        + "\n}"
        for name in TRANSLATED for way in WAYS)


def mpich_header(families: Families) -> str:
    """MPICH's values under names of their own, and the translation of predefined handles."""
    parts = ["\n".join(f"#define MPICH_{each.name.removeprefix('MPI_')} ({each.mpich})"
                       for name in ("special", "limit", "error") for each in families[name]
                       if is_translated(each))]
    for way in WAYS:
        parts += [f"static inline int mpich_{name}_{way}(int value)\n{{\n"
                  f"{switch(pairs_of(families[name], way), '0')}\n}}" for name in HANDLES]
        choices = "".join(f"    if (kind == HANDLE_{name.upper()})\n"
                          f"        return mpich_{name}_{way}(value);\n" for name in HANDLES)
        parts.append(f"static inline int mpich_predefined_{way}(enum handle_kind kind, int value)\n"
                     f"{{\n{choices}    return 0;\n}}")
    return "\n\n".join(parts)
