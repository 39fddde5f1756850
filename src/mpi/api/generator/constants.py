"""Reads the table of constants, and writes it as C for mpi.h and for the MPICH face."""

from dataclasses import dataclass
from pathlib import Path

ENUMERATIONS = {"MPI_T_CB_": "MPI_T_cb_safety", "MPI_T_SOURCE_": "MPI_T_source_order"}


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
