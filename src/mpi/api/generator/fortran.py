"""Generates Fortran's header, modules, entries and linker names from the table.

usage: fortran.py BUILD_FOLDER
"""

import re
import sys
from pathlib import Path

import fortran_entries
import fortran_modules
from constants import Families, read_constants
from fortran_arguments import Routine, routines_of
from fortran_names import NAMES
from functions import read_functions
from generate import API, NOTICE, write_if_changed

FORTRAN = API.parent / "fortran"


def fortran_sources(families: Families, routines: list[Routine]) -> dict[str, str]:
    parts = {
        "HEADER_CONSTANTS": fortran_modules.header_constants(families),
        "CONSTANTS": fortran_modules.module_constants(families, handles=False, f08=False),
        "TYPES": fortran_modules.handle_types(),
        "HANDLES": fortran_modules.module_constants(families, handles=True, f08=False),
        "INTERFACES": fortran_modules.mpi_interfaces(routines),
        "F08_HANDLES": fortran_modules.module_constants(families, handles=True, f08=True),
        "F08_INTERFACES": fortran_modules.f08_interfaces(routines),
    }
    sources = {path.stem: path.read_text().strip() for path in FORTRAN.glob("*.in")}
    for mark, part in parts.items():
        sources = {name: text.replace(f"@{mark}@", part) for name, text in sources.items()}
    return sources


def entries_source(routines: list[Routine]) -> str:
    handwritten = {name for path in FORTRAN.glob("*.c")
                   for name in re.findall(r"^void (fortran_\w+)\(", path.read_text(), re.MULTILINE)}
    return "\n\n".join([
        NOTICE, '#include "gen/fortran/entries.h"\n#include "mpi/fortran/section.h"',
        *(text for each in routines for text in fortran_entries.definitions(each, handwritten))])


def face_constants(families: Families, face: str) -> str:
    return "\n".join([NOTICE, "#pragma once", *(
        f"#define {each.name.replace('MPI', 'FACE', 1)} ({each.values[face]})"
        for family in ("special", "topology", "keyval", "fortran_status")
        for each in families[family] if face in each.values)])


def main(build: Path) -> None:
    families = read_constants(API / "table/constants.txt")
    routines = routines_of(read_functions(API / "table"))
    outputs = fortran_sources(families, routines) | {
        "entries.h": "\n".join([
            NOTICE, "#pragma once", '#include "mpi/fortran/arguments.h"',
            *(line for each in routines for line in fortran_entries.prototypes(each))]),
        "entries.c": entries_source(routines),
    }
    for face, names in NAMES.items():
        outputs[f"{face}.h"] = face_constants(families, face)
        outputs[f"{face}.ld"] = "\n".join(f"{name} = {entry};"
                                          for name, entry in names(routines).items())
    for name, text in outputs.items():
        write_if_changed(build / "gen/fortran" / name, text + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
