"""Reads the faces. A face is an ABI: a folder of api/, whose name is the face's, with

    face.ini   what the generator needs to know of it
    abi.h      its types, and how its handles, buffers and statuses become the library's
    face.c     the rest of call/face.h

and a column of table/constants.txt. In face.ini, [face] gives as "extras" the sets of functions
that it exports beyond the standard ABI's, and as "absent" the other MPI's extensions that it
exports only so that programs load. It may give as "early" the functions that also have an MPIX_
name, and "casts = no" if abi.h converts between handles and their integers.
[types] gives what it uses in place of mpi.h's types.

Where a face differs on purpose, it defines api_FACE_name, which takes the place of api_name.
"""

import re
from configparser import ConfigParser
from dataclasses import dataclass, replace
from pathlib import Path

from functions import Function


@dataclass(frozen=True)
class Face:
    name: str
    extras: frozenset[str]
    absent: list[str]
    early: list[str]
    casts: bool
    types: dict[str, str]
    bodies: set[str]

    def exports(self, function: Function) -> bool:
        return not function.extra or function.extra in self.extras

    def version_of(self, function: Function) -> Function:
        own = function.body.replace("api_", f"api_{self.name}_", 1)
        return replace(function, body=own) if own in self.bodies else function

    def spell(self, text: str) -> str:
        """Puts C that has mpi.h's types into the face's."""
        return re.sub(r"\bMPI_\w+", lambda word: self.types.get(word[0], word[0]), text)


def find_bodies(folder: Path) -> set[str]:
    return {name for path in folder.rglob("*.c")
            for name in re.findall(r"^\w[\w ]* (api_\w+)\(", path.read_text(), re.MULTILINE)}


def read_face(folder: Path) -> Face:
    description = ConfigParser()
    description.read_string((folder / "face.ini").read_text())
    types = {theirs: ours for ours, names in description["types"].items()
             for theirs in names.split()}
    face = description["face"]
    return Face(folder.name, frozenset(face["extras"].split()), face["absent"].split(),
                face.get("early", "").split(), face.getboolean("casts", True), types,
                find_bodies(folder))


def read_faces(api: Path) -> list[Face]:
    return [read_face(path.parent) for path in sorted(api.glob("*/face.ini"))]
