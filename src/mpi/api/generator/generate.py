"""Generates mpi.h, each face of the library, and skiff(7) from the table.

usage: generate.py BUILD_FOLDER
"""

import sys
from pathlib import Path

import constants
import entries
import manual
from faces import Face, read_faces
from functions import Function, read_functions

API = Path(__file__).resolve().parent.parent
NOTICE = "/* Generated from src/mpi/api/table. */"
ENTRY_HEADERS = ("call/profiler", "comm/check", "comm/raise", "datatype/check", "io/check",
                 "mpit/tool")


def header_entry(function: Function) -> str:
    """The standard ABI has no c2f or f2c, but C libraries use them, so mpi.h has them inline."""
    names = (function.name, f"P{function.name}")
    if not function.extra:
        return "\n".join(entries.prototype(function, name) + ";" for name in names)
    return "\n".join(entries.block("SKIFF_INLINE " + entries.prototype(function, name),
                                   [entries.cast(function)]) for name in names)


def public_header(families: constants.Families, functions: list[Function]) -> str:
    declared = "\n".join(header_entry(each) for each in functions
                         if not each.extra or "cast" in each.flags)
    template = (API / "mpi.h.in").read_text()
    return template.replace("@CONSTANTS@", constants.definitions(families)).replace(
        "@FUNCTIONS@", declared).rstrip()


def bodies_header(functions: list[Function], faces: list[Face]) -> str:
    """Rows that share a body each declare it, so the compiler checks that they agree."""
    prototypes = dict.fromkeys(entries.body_prototype(face.version_of(each))
                               for each in functions for face in faces
                               if each.form in ("", "FORM_BLOCKING") and not each.large
                               and each.needs_body)
    return "\n".join([NOTICE, "#pragma once", '#include "mpi/call/body.h"',
                      '#define EXPORTED __attribute__((visibility("default")))',
                      constants.translator_prototypes(), *prototypes])


def face_source(families: constants.Families, functions: list[Function], face: Face) -> str:
    exported = [each for each in map(face.version_of, functions) if face.exports(each)]
    timed = [f'"{each.name}"' for each in exported if each.is_timed]
    return "\n\n".join([
        NOTICE,
        f'#include "mpi/api/{face.name}/abi.h"',
        "\n".join(f'#include "mpi/{name}.h"' for name in ENTRY_HEADERS),
        '#pragma GCC diagnostic ignored "-Wunused-parameter"',
        constants.translators(families, face.name),
        constants.limits(families, face.name),
        f"const char face_timed_functions[][48] = {{{', '.join(timed)}}};",
        f"const int face_timed_function_count = {len(timed)};",
        *(entries.entry_point(each, face) for each in exported),
        *map(entries.early_entry_point, face.early),
        *map(entries.absent_entry_point, face.absent),
    ])


def manual_page(functions: list[Function], faces: list[Face]) -> str:
    page = (API.parents[2] / "man/skiff.7.in").read_text().rstrip()
    absent = manual.paragraph([name for face in faces for name in face.absent])
    return page.replace("@FUNCTIONS@", manual.listing(functions)).replace("@ABSENT@", absent)


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def main(build: Path) -> None:
    families = constants.read_constants(API / "table/constants.txt")
    functions = read_functions(API / "table")
    faces = read_faces(API)
    outputs = {
        "include/mpi.h": public_header(families, functions),
        "gen/bodies.h": bodies_header(functions, faces),
        "man/skiff.7": manual_page(functions, faces),
    }
    for face in faces:
        outputs[f"gen/{face.name}.c"] = face_source(families, functions, face)
        if face.name != constants.STANDARD:
            header = constants.face_header(families, face.name)
            outputs[f"gen/{face.name}_constants.h"] = f"{NOTICE}\n#pragma once\n{header}"
    for name, text in outputs.items():
        write_if_changed(build / name, text + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
