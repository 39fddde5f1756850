"""Latency and bandwidth against size, as SVG. A peer's line is its best setting at each size."""

import math
from collections.abc import Iterator
from statistics import median

from table import Sections, size_name
from turns import Results

# These stay apart for readers with any common kind of colour blindness.
COLOURS = {"Open MPI 4": "#0072b2", "Open MPI 5": "#56b4e9", "MPICH 4": "#009e73",
           "MPICH 5": "#999999", "Skiff": "#d55e00"}
TRANSPORTS = {"shm": "Shared memory", "tcp": "TCP", "verbs": "Verbs"}
WIDTH, HEIGHT = 350, 210  # of a panel
LEFT, TOP, GAP = 60, 70, 70
POINTS_MIN = 3

Curves = dict[str, dict[int, float]]


def latencies(results: Results) -> Curves:
    curves: Curves = {name: {} for name in COLOURS}
    for measure, contestants in results.figures.items():
        kind, _, size = measure.partition(":")
        for label, values in contestants.items() if kind == "latency" else []:
            if (curve := curves.get(label.partition(",")[0])) is not None:
                curve[int(size)] = min(curve.get(int(size), math.inf), median(values))
    return {name: curve for name, curve in curves.items() if len(curve) >= POINTS_MIN}


def text(x: float, y: float, words: str, anchor: str = "start", more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{more}>{words}</text>'


def ticks_for(values: list[float], logarithmic: bool) -> list[float]:
    highest = math.ceil(math.log10(max(values)))
    if logarithmic:
        return [10.0**power for power in range(math.floor(math.log10(min(values))), highest + 1)]
    step = next(10.0**highest * share for share in (0.02, 0.05, 0.1, 0.2)
                if 10.0**highest * share * 6 >= max(values))
    return [step * index for index in range(math.ceil(max(values) / step) + 1)]


def panel(title: str, curves: Curves, logarithmic: bool) -> Iterator[str]:
    sizes = sorted({size for curve in curves.values() for size in curve})
    ticks = ticks_for([value for curve in curves.values() for value in curve.values()], logarithmic)

    def across(size: int) -> float:
        return WIDTH * math.log(size / sizes[0]) / math.log(sizes[-1] / sizes[0])

    def down(value: float) -> float:
        if logarithmic:
            return HEIGHT * math.log(ticks[-1] / value) / math.log(ticks[-1] / ticks[0])
        return HEIGHT * (1 - value / ticks[-1])

    yield text(0, -12, title, more=' font-weight="bold"')
    for tick in ticks:
        yield f'<path d="M0 {down(tick):.1f}H{WIDTH}" stroke="#e4e4e4"/>'
        yield text(-6, down(tick) + 4, f"{tick:,g}", "end")
    for size in sizes[:1] + sizes[1::2]:
        yield text(across(size), HEIGHT + 18, size_name(size), "middle")
    for name, curve in curves.items():
        points = " ".join(f"{across(size):.1f},{down(curve[size]):.1f}" for size in sorted(curve))
        yield (f'<polyline points="{points}" fill="none" stroke="{COLOURS[name]}" '
               f'stroke-width="{3 if name == "Skiff" else 1.5}" stroke-linejoin="round"/>')


def render(sections: Sections) -> str:
    rows = {title: curves for name, title in TRANSPORTS.items()
            if (curves := latencies(sections.get(name, Results())))}
    width, height = LEFT + 2 * WIDTH + GAP + 30, TOP + len(rows) * (HEIGHT + GAP) - 30
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
             'font-family="sans-serif" font-size="12" fill="#333">',
             f'<rect width="{width}" height="{height}" fill="white"/>']
    shown = [name for name in COLOURS if any(name in curves for curves in rows.values())]
    for index, name in enumerate(reversed(shown)):
        left = LEFT + 130 * index
        parts += [f'<path d="M{left} 20h24" stroke="{COLOURS[name]}" stroke-width="3"/>',
                  text(left + 30, 24, name)]
    for row, (title, times) in enumerate(rows.items()):
        rates = {name: {size: size / time / 1e3 for size, time in curve.items()}
                 for name, curve in times.items()}
        panels = [panel(f"{title}: one-way latency, µs", times, True),
                  panel(f"{title}: bandwidth, GB/s", rates, False)]
        for column, lines in enumerate(panels):
            corner = f"{LEFT + column * (WIDTH + GAP)} {TOP + row * (HEIGHT + GAP)}"
            parts += [f'<g transform="translate({corner})">', *lines, "</g>"]
    return "\n".join([*parts, "</svg>\n"])
