"""Writes the manual's lists of functions, in mdoc."""

import textwrap
from itertools import groupby

from functions import Function


def listing(functions: list[Function]) -> str:
    names = {each.name for each in functions}
    lines = []
    for chapter, members in groupby(functions, lambda each: each.chapter):
        listed = [each.name + "[_c]" * (f"{each.name}_c" in names)
                  for each in members if not each.name.endswith("_c")]
        lines += [f".Ss {chapter}", textwrap.fill(", ".join(sorted(listed)), width=78)]
    return "\n".join(lines)
