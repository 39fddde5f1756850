"""Reads the table of functions: every file in table/ but constants.txt.

A file opens with "= Title", under which the manual lists it. A row, which may go on in indented
lines, is

    Name[_c](KIND name, KIND name...) FLAG FLAG...

[_c] adds the large-count form. kinds.py lists the kinds; one word is both kind and name. The body
of MPI_Name is api_name, in any file of mpi/. Flags:

    waits        the function may wait, so it sets progress_call
    collective   adds MPI_Iname and MPI_Name_init; the body's last parameters are the form, and the
                 request, which is NULL in the blocking one. It implies waits
    initialized  MPI must be initialised, though no communicator shows it
    fileless     its errors go to the handler of MPI_FILE_NULL
    unlocked     the body touches no state that needs the lock
    tool         it is MPI_T's: it is not profiled, and returns its errors to no handler
    tool=ERROR   it takes a member of an empty set, so it gives MPI_T_ERR_ERROR and has no body
    hot          all that it calls is inlined, but for the slow paths
    wide         the body's last parameter says whether the large-count form was called
    as=Name      it shares that function's body
    returns=T    it returns a T and cannot fail. It implies unlocked
    cast         it returns its argument, and needs no body
    extra=SET    the standard ABI lacks it; a face has it if its extras name that set
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from kinds import Parameter

ROW = re.compile(r"(\w+)(\[_c\])?\((.*)\)(.*)")
FLAGS = {"waits", "collective", "initialized", "fileless", "unlocked", "hot", "wide", "as",
         "returns", "tool", "cast", "extra"}


@dataclass(frozen=True)
class Function:
    name: str
    chapter: str
    body: str
    parameters: tuple[Parameter, ...]
    flags: dict[str, str]
    variadic: bool = False
    large: bool = False
    form: str = ""  # a collective's enum form

    @property
    def returns(self) -> str:
        return self.flags.get("returns", "int")

    @property
    def needs_body(self) -> bool:
        return "cast" not in self.flags and not self.flags.get("tool")

    @property
    def is_timed(self) -> bool:
        return not self.flags.keys() & {"unlocked", "returns", "tool", "cast"}

    @property
    def extra(self) -> str:
        return self.flags.get("extra", "")


def parse_parameter(text: str) -> Parameter:
    words = text.split()
    if words[0] in ("in_data", "out_data"):
        return Parameter(words[0], "", tuple(words[1:]))
    kind, _, argument = " ".join(words[:-1] or words).partition("<")
    return Parameter(kind, argument.removesuffix(">"), (words[-1],))


def collective_forms(blocking: Function) -> list[Function]:
    request = parse_parameter("out<request> request")
    return [
        replace(blocking, form="FORM_BLOCKING"),
        replace(blocking, form="FORM_IMMEDIATE", name="MPI_I" + blocking.name[4:].lower(),
                parameters=(*blocking.parameters, request)),
        replace(blocking, form="FORM_PERSISTENT", name=blocking.name + "_init",
                parameters=(*blocking.parameters, parse_parameter("hints info"), request)),
    ]


def parse_row(row: str, chapter: str) -> list[Function]:
    match = ROW.fullmatch(row)
    if not match:
        raise ValueError(f"cannot read the row {row!r}")
    name, has_large, listed, words = match.groups()
    flags = {word.partition("=")[0]: word.partition("=")[2] for word in words.split()}
    if not flags.keys() <= FLAGS:
        raise ValueError(f"{name} has an unknown flag")
    texts = [text.strip() for text in listed.split(",") if text]
    function = Function(name if name.startswith("MPIX_") else f"MPI_{name}", chapter,
                        "api_" + flags.get("as", name).lower(),
                        tuple(parse_parameter(text) for text in texts if text != "..."),
                        flags, variadic="..." in texts)
    forms = collective_forms(function) if "collective" in flags else [function]
    return forms + [replace(each, name=f"{each.name}_c", large=True) for each in forms if has_large]


def read_functions(folder: Path) -> list[Function]:
    functions: list[Function] = []
    for path in sorted(set(folder.glob("*.txt")) - {folder / "constants.txt"}):
        title, *rows = re.sub(r"\n +", " ", path.read_text()).splitlines()
        for row in rows:
            if row and not row.startswith("#"):
                functions += parse_row(row, title.removeprefix("= "))
    return functions
