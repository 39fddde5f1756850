"""The figures as the Markdown that bench/README.md holds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from sections import BUSY_MILLISECONDS, COLLECTIVES, CUBE_EDGE, KIB, MIB, WIDTH
from turns import BASELINE_LABEL, FLOOR_LABEL, SKIFF_LABEL, Results

Sections = dict[str, Results]
FLOOR_NAMES = {"line": "a cache line", "copy": "memcpy", "tcp": "a polled socket",
               "hello": "fork and exec"}


@dataclass
class Row:
    section: str
    measure: str
    title: str
    target: float | None  # the most that Skiff's figure may be, over the best peer's
    floor: str = ""
    unit: str = "µs"


def size_name(size: int) -> str:
    if size >= MIB:
        return f"{size // MIB} MiB"
    return f"{size // KIB} KiB" if size >= KIB else f"{size} B"


def collective_rows(section: str, ranks: str, targets: list[float | None],
                    prefix: str = "") -> Iterator[Row]:
    for measure, target in zip(COLLECTIVES, targets):
        call, size = measure.split(":")
        yield Row(section, prefix + measure, f"{call.title()} {size_name(int(size))}, {ranks}",
                  target)


def pairs_rows(section: str, size: int) -> Iterator[Row]:
    for measure, rounds in (("first", "the first round"), ("later", "a later round")):
        yield Row(section, f"{WIDTH}-{measure}:{size}",
                  f"All pairs of {WIDTH} ranks, {size_name(size)}, {rounds}", 0.8, unit="ms")


def rma_rows(section: str, transport: str, targets: list[float | None]) -> Iterator[Row]:
    titles = {"put:8": "8 B put and flush", "atomic:8": "fetch-and-add and flush",
              "fence:0": "a fence", "fence:8": "an 8 B put each way and a fence",
              f"get:{MIB}": "1 MiB get and flush"}
    for (measure, title), target in zip(titles.items(), targets):
        floor = f"copy:{MIB}" if measure.startswith("get") else ""
        yield Row(section, measure, f"{transport}, {title}", target, floor)


ROWS = [
    Row("shm", "latency:8", "shm, 8 B one way", 0.75, "line:0"),
    Row("shm", "threads-latency:8", "shm, 8 B, MPI_THREAD_MULTIPLE", None, "line:0"),
    *(Row("shm", f"latency:{size}", f"shm, {size_name(size)}", 0.9, f"copy:{size}")
      for size in (KIB, 16 * KIB, 256 * KIB, 4 * MIB)),
    Row("shm", "stream:8", "shm, 8 B Isend stream, a message", 0.5),
    Row("foreign", "openmpi-latency:8", "shm, 8 B one way, Open MPI's binary", 1.0),
    Row("tcp", "latency:8", "TCP, 8 B one way", 0.95, "tcp:8"),
    *(Row("tcp", f"latency:{size}", f"TCP, {size_name(size)}", 1.0, f"tcp:{size}")
      for size in (16 * KIB, 64 * KIB, 256 * KIB, MIB, 4 * MIB)),
    Row("tcp", "stream:8", "TCP, 8 B Isend stream, a message", 0.33),
    Row("verbs", "latency:8", "verbs, 8 B one way", 0.9, "ib_write_lat:8"),
    Row("verbs", f"latency:{MIB}", "verbs, 1 MiB one way", 1.0),
    Row("verbs", f"stream:{MIB}", "verbs, 1 MiB stream, a message", 1.0, f"ib_write_bw:{MIB}"),
    *rma_rows("rma-shm", "shm", [0.7, 0.7, 0.9, 0.9, None]),
    *rma_rows("rma-tcp", "TCP", [0.9] * 5),
    Row("rma-tcp", f"busy:{BUSY_MILLISECONDS}",
        f"TCP, a locked update during {BUSY_MILLISECONDS} ms of computing", None, unit="ms"),
    *(Row("files", f"{name}:{CUBE_EDGE}", f"A 128 MiB array in a file, 8 ranks, {title}", 0.9,
          unit="ms")
      for name, title in (("write", "written"), ("read", "read"), ("both", "written and read"))),
    *collective_rows("collectives", "2 ranks", [0.9, 0.9, 1.0, 0.9]),
    *collective_rows("crowded", "16 ranks on 2 cores", [0.5, 0.9, 0.9, 0.9]),
    *collective_rows("wide-collectives", f"{WIDTH // 2} ranks on 2 cores", [None] * 4,
                     f"{WIDTH // 2}-"),
    *pairs_rows("pairs-small", 64),
    *pairs_rows("pairs-large", 8 * KIB),
    Row("pairs-small", f"{WIDTH}-memory:0", "A rank's memory after those at 64 B", 0.5, unit="KiB"),
    Row("matching", "tags:10000", "A message, to 10,000 receives with different tags", None),
    Row("matching", "backlog:10000", "A receive, among 10,000 Issends with different tags", None),
    Row("start", "hello:2", "Hello world, whole command, 2 ranks", 0.1, "hello:2", "ms"),
    Row("start", "hello:16", "Hello world, whole command, 16 ranks", 0.05, "hello:16", "ms"),
    Row("launch-64", "hello:64", "Hello world on 64 hosts", 0.25, unit="ms"),
    Row("launch-499", "hello:499", "Hello world on 499 hosts", 0.1, unit="ms"),
    Row("launch-64", "hostname:64", "`hostname` on 64 hosts", 1.0, unit="ms"),
    Row("launch-499", "hostname:499", "`hostname` on 499 hosts", 1.0, unit="ms"),
    Row("sync", "small:0", "`--sync` of 10,000 files of 2 KiB to 16 hosts", 0.33, unit="ms"),
    Row("sync", "large:0", "`--sync` of 32 MiB to 16 hosts, at 1 Gbit/s", 0.33, unit="ms"),
    Row("spawn", "round:300", "Spawn, merge and disconnect, 5 parents", 0.04, unit="ms"),
]

# Title, section, Skiff's measure, the floor's, and the most that their ratio may be.
FLOOR_BOUNDS = [
    ("verbs, 8 B, over `ib_send_lat`", "verbs", "latency:8", "ib_send_lat:8", 1.15),
    ("verbs, 1 MiB stream, time over `ib_write_bw`'s", "verbs", f"stream:{MIB}",
     f"ib_write_bw:{MIB}", 1.11),
    ("shm, 1 MiB get, over memcpy", "rma-shm", f"get:{MIB}", f"copy:{MIB}", 1.05),
]

# Title, section, measure and the bound, if there is one.
BOUNDS: list[tuple[str, str, str, float | None]] = [
    ("ms for a locked update of a computing rank, over TCP", "rma-tcp",
     f"busy:{BUSY_MILLISECONDS}", 5),
    ("Instructions in an 8 B Send and its Recv, shm", "instructions", "instructions:8", None),
    ("The same on verbs, less the provider's", "verbs-instructions", "instructions:8", None),
    ("ms that `--sync` of 10,000 unchanged files adds, on 16 hosts", "sync", "small-again:0", 500),
    ("The same on 2 hosts, which then have a CPU each", "sync", "few-again:0", 500),
    ("Percent of a core used in a 2 s wait", "manners", "waiting:2", 5),
    ("Private KiB of a rank after MPI_Init, among 500", "scaling", "500-memory:0", 1000),
    ("Private KiB of an idle daemon", "manners", "daemon:0", 4000),
    (f"Descriptors of a rank that has talked to {WIDTH - 1} others", "pairs-small",
     f"{WIDTH}-descriptors:0", 32),
]

TRANSPORTS = [("overlap-shm", "shm"), ("overlap-tcp", "TCP")]
OVERLAP_TITLES = {"first": "a first message", "sender": "1 MiB, the sender busy",
                  "receiver": "1 MiB, the receiver busy", "credit": "4 MiB in 1 KiB messages",
                  "collective": "Iallreduce 1 MiB"}
OVERLAP_MILLISECONDS = 5  # the most that a busy rank may add to a transfer
THREAD_COST = 1.03  # the most that the latency may be, over that with no progress thread
FACE_COST = 1.1  # and the most for Open MPI's binary, over that for Skiff's own

# Title, and the measures at the usual size and at ten times that.
GROWTH = [
    ("µs one way, with 10 and 100 idle peers", "12-idle:0", "102-idle:0"),
    ("µs one way, with 1,000 and 10,000 posted receives", "3-posted:1000", "3-posted:10000"),
    ("µs one way, with 1,000 and 10,000 unexpected messages",
     "3-unexpected:1000", "3-unexpected:10000"),
    ("µs a message, to 1,000 and 10,000 receives with different tags",
     "2-tags:1000", "2-tags:10000"),
    ("µs a request, Waitall on 10,000 and 100,000", "2-waitall:10000", "2-waitall:100000"),
    ("The same on 100,000 and 1,000,000", "2-waitall:100000", "2-waitall:1000000"),
    ("ms in MPI_Init, at 50 and 500 ranks", "50-init:0", "500-init:0"),
    ("Private KiB a rank, at 50 and 500 ranks", "50-memory:0", "500-memory:0"),
]


def figures(sections: Sections, section: str, measure: str, label: str) -> list[float]:
    return sections.get(section, Results()).figures.get(measure, {}).get(label, [])


def number(value: float) -> str:
    """Three significant digits, or all that come before the point."""
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value) or 1)))}f}"


def spread(values: list[float]) -> str:
    if len(values) == 1:
        return f"{number(values[0])} (one run)"
    return f"{number(median(values))} ({number(min(values))}–{number(max(values))})"


def verdict(value: float, bound: float) -> str:
    return f"{bound:g}, {'met' if value <= bound else '**missed**'}"


def best_peer(sections: Sections, section: str, measure: str) -> str:
    best = sections[section].best_peer(measure)
    return f"{spread(figures(sections, section, measure, best))} {best}" if best else "none ran"


def against_baseline(sections: Sections, section: str, measure: str) -> str:
    ours, theirs = (figures(sections, section, measure, label)
                    for label in (SKIFF_LABEL, BASELINE_LABEL))
    if not ours or not theirs:
        return ""
    return f"{median(ours) / median(theirs):.2f} of {spread(theirs)}"


def comparison_rows(sections: Sections) -> Iterator[list[str]]:
    for row in (row for row in ROWS if row.section in sections):
        ours = figures(sections, row.section, row.measure, SKIFF_LABEL)
        best = sections[row.section].best_peer(row.measure) or ""
        theirs = figures(sections, row.section, row.measure, best)
        floor = figures(sections, row.section, row.floor, FLOOR_LABEL)
        kind = row.floor.partition(":")[0]
        ratio = median(ours) / median(theirs) if ours and theirs else None
        yield [
            f"{row.title}, {row.unit}",
            spread(ours) if ours else "failed",
            best_peer(sections, row.section, row.measure),
            f"{number(median(floor))} {FLOOR_NAMES.get(kind, f'`{kind}`')}" if floor else "",
            f"{ratio:.2g}" if ratio and ratio < 0.1 else f"{ratio:.2f}" if ratio else "",
            verdict(ratio, row.target) if ratio and row.target else "",
            against_baseline(sections, row.section, row.measure),
        ]


def bound_rows(sections: Sections) -> Iterator[list[str]]:
    for title, section, measure, floor_measure, limit in FLOOR_BOUNDS:
        ours = figures(sections, section, measure, SKIFF_LABEL)
        floor = figures(sections, section, floor_measure, FLOOR_LABEL)
        if ours and floor:
            ratio = median(ours) / median(floor)
            yield [title, f"{ratio:.2f} of {spread(floor)} µs", verdict(ratio, limit), ""]
    for section, transport in TRANSPORTS:
        on, off = (figures(sections, section, f"{state}-alone-latency:8", SKIFF_LABEL)
                   for state in ("on", "off"))
        if on and off:
            ratio = median(on) / median(off)
            yield [f"{transport}, 8 B one way, over that with no progress thread",
                   f"{ratio:.3f} of {spread(off)} µs", verdict(ratio, THREAD_COST), ""]
    guest, own = (figures(sections, "foreign", f"{prefix}latency:8", SKIFF_LABEL)
                  for prefix in ("openmpi-", ""))
    if guest and own:
        ratio = median(guest) / median(own)
        yield ["shm, 8 B one way, Open MPI's binary over Skiff's own",
               f"{ratio:.3f} of {spread(own)} µs", verdict(ratio, FACE_COST), ""]
    for title, section, measure, bound in BOUNDS:
        if ours := figures(sections, section, measure, SKIFF_LABEL):
            yield [title, spread(ours), verdict(median(ours), bound) if bound else "",
                   against_baseline(sections, section, measure)]


def overlap_rows(sections: Sections) -> Iterator[list[str]]:
    def contestants(section: str, measure: str) -> list[str]:
        both = [f"on-{measure}", f"off-{measure}"]
        ours = [figures(sections, section, one, SKIFF_LABEL) for one in both]
        return ([spread(values) if values else "failed" for values in ours]
                + [best_peer(sections, section, one) for one in both])

    for section, transport in (pair for pair in TRANSPORTS if pair[0] in sections):
        for name, title in OVERLAP_TITLES.items():
            measure = f"{name}:{BUSY_MILLISECONDS}"
            ours = figures(sections, section, f"on-{measure}", SKIFF_LABEL)
            transfer = figures(sections, section, f"{name}:0", SKIFF_LABEL) or [0]
            bound = round(OVERLAP_MILLISECONDS + median(transfer), 1)
            yield [f"{transport}, {title}, ms", *contestants(section, measure),
                   verdict(median(ours), bound) if ours else ""]
        yield [f"{transport}, 8 B, neither busy, µs", *contestants(section, "latency:8"), ""]


def growth_rows(sections: Sections) -> Iterator[list[str]]:
    for title, *both in GROWTH:
        usual, tenfold = (figures(sections, "scaling", measure, SKIFF_LABEL) for measure in both)
        if usual and tenfold:
            yield [title, spread(usual), spread(tenfold), f"{median(tenfold) / median(usual):.2f}",
                   against_baseline(sections, "scaling", both[1])]


def projection(sections: Sections) -> list[str]:
    costs = [figures(sections, "hops", cost, SKIFF_LABEL)
             for cost in ("hop:1", "child:1", "rank:1")]
    if not all(costs):
        return []
    hop, child, rank = [median(values) for values in costs]
    hosts, fanout, ranks = 10000, 32, 64
    levels = math.ceil(math.log(hosts, fanout))
    seconds = (levels * (hop + (fanout - 1) * child) + ranks * rank) / 1e3
    return [
        "**A projection, not a measurement.** Over real ssh in the lab, a hop down the tree costs\n"
        f"{number(hop)} ms, each further child of one parent {number(child)} ms, and each further "
        f"rank on a host {number(rank)} ms.\n"
        f"{hosts:,} hosts at a fan-out of {fanout} are {levels} levels, so hello world with "
        f"{ranks} ranks a host would take\n"
        f"{levels} × ({number(hop)} + {fanout - 1} × {number(child)}) + "
        f"{ranks} × {number(rank)} ms, or about {seconds:.2g} s. That leaves out the network's "
        "delay,\nthe first copy of the binary and the printing of the output; and it charges a "
        "parent for its children's\nwork too, since the lab's hosts share their CPUs."
    ]


def markdown_table(heads: list[str], rows: Iterator[list[str]]) -> list[str]:
    """A column with nothing in it is left out."""
    columns = [[head, "---", *cells] for head, *cells in zip(heads, *rows) if any(cells)]
    return ["\n".join(f"| {' | '.join(cells)} |" for cells in zip(*columns))] if columns else []


def render(sections: Sections, setting: str) -> str:
    failures = [f"- {name}: {label}: `{why.replace('`', ' ')}`"
                for name, results in sections.items() for label, why in results.failures.items()]
    return "\n\n".join([
        setting,
        *markdown_table(["Measure", "Skiff", "Best peer", "Floor", "Ratio", "Target", "Baseline"],
                        comparison_rows(sections)),
        *markdown_table(["Measure", "Skiff", "Bound", "Baseline"], bound_rows(sections)),
        *markdown_table([f"While the other rank computes for {BUSY_MILLISECONDS} ms", "Skiff",
                         "With no thread", "Best peer, with a thread", "With none", "Bound"],
                        overlap_rows(sections)),
        *markdown_table(["Growth", "Usual size", "Ten times that", "Ratio", "Baseline"],
                        growth_rows(sections)),
        *projection(sections),
        *(["Runs that failed:\n\n" + "\n".join(failures)] if failures else []),
    ]) + "\n"
