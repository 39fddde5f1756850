"""Writes the manual's lists of functions, in mdoc."""

import textwrap
from itertools import groupby

from functions import Function


def paragraph(names: list[str]) -> str:
    listed = {name + "[_c]" * (f"{name}_c" in names) for name in names if not name.endswith("_c")}
    return textwrap.fill(", ".join(sorted(listed)), width=78)


def listing(functions: list[Function]) -> str:
    return "\n".join(f".Ss {chapter}\n{paragraph([each.name for each in members])}"
                     for chapter, members in groupby(functions, lambda each: each.chapter))
