"""What is run for each part of the table. Each section fills in its Results."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from statistics import median

import mirroring
from mpis import BENCH, OUTPUT, SKIFF, Mpi, Mpich, OpenMpi, Place, Settings
from turns import (FLOOR_LABEL, Contestant, Figures, Results, RunFailed, compete, read_figures,
                   run, run_against, time_command)

KIB = 1 << 10
MIB = 1 << 20
SIZES = [8, 64, 256, KIB, 4 * KIB, 16 * KIB, 64 * KIB, 256 * KIB, MIB, 4 * MIB]
PIN = str(BENCH / "compare" / "pin")
FLOOR = str(OUTPUT / "floor")
FLOOR_PORT = "18514"
HOP_HOSTS = 16
WIDTH = int(os.environ.get("WIDTH", 256))  # the ranks of a wide job
BUSY_MILLISECONDS = 50
CUBE_EDGE = 256  # of doubles, so 128 MiB
OVERLAPS = ["sender", "receiver", "credit", "collective"]
GATE = "GATE-FILE"  # among a program's arguments, it stands for a new empty file


@cache
def usual_placement() -> float:
    """See programs/placement.h."""
    trips = [read_figures(run([FLOOR, "0.01", "line:0"], 20))["line:0"] for _ in range(51)]
    return median(trips)


@dataclass
class Scene:
    skiffs: list[Mpi]  # this one, and any baseline
    peers: list[Mpi]
    place: Place
    turns: int
    results: Results
    settings: Callable[[Mpi, Place], Settings] = lambda mpi, place: mpi.settings(place)

    def entrants(self, place: Place) -> Iterator[tuple[str, Mpi, list[str]]]:
        """Each MPI in each setting: its label, and its command up to the count of ranks."""
        for mpi in self.skiffs + self.peers:
            for setting, options in self.settings(mpi, place).items():
                label = f"{mpi.name}, {setting}" if setting else mpi.name
                yield label, mpi, mpi.launch(place) + options

    def measuring(self, place: Place, ranks: int, arguments: list[str], limit: float,
                  prefix: str = "") -> list[Contestant]:
        """Contestants that run one of the programs."""
        def take(mpi: Mpi, command: list[str]) -> Figures:
            with tempfile.NamedTemporaryFile(dir=OUTPUT) as gate:
                pin = [PIN] if ranks == 2 else []
                if pin and arguments[0] in ("p2p", "collectives", "rma") and place.has_our_cpus():
                    pin += ["env", f"PLACEMENT={usual_placement()}:{gate.name}"]
                command = command + ["-n", str(ranks), *pin, mpi.program(arguments[0])]
                words = [gate.name if word == GATE else word for word in arguments[1:]]
                return read_figures(run(command + words, limit), prefix)

        return [Contestant(label, partial(take, mpi, command))
                for label, mpi, command in self.entrants(place)]

    def launching(self, place: Place, ranks: int, program: str, limit: float) -> list[Contestant]:
        """Contestants that time a whole command: "hello", or a program that is not MPI's."""
        def take(mpi: Mpi, command: list[str]) -> Figures:
            path = mpi.program(program) if program == "hello" else program
            command = command + ["-n", str(ranks), path]
            return {f"{program}:{ranks}": time_command(command, ranks, limit)}

        return [Contestant(label, partial(take, mpi, command))
                for label, mpi, command in self.entrants(place) if "without" not in label]

    def compete(self, contestants: list[Contestant], seconds: float, factor: int = 1) -> None:
        compete(self.results, contestants, self.turns * factor, seconds)

    def on_host(self, index: int, command: list[str]) -> list[str]:
        return [self.place.agent, self.place.hosts[index], *command]


def measures(name: str, numbers: list[int]) -> list[str]:
    return [f"{name}:{number}" for number in numbers]


def floor(take: Callable[[], Figures]) -> list[Contestant]:
    return [Contestant(FLOOR_LABEL, take)]


def local_floors() -> Figures:
    return read_figures(run([FLOOR, "0.05", "line:0", *measures("copy", SIZES[5:])], 20))


def shm(scene: Scene) -> None:
    every = ["p2p", "0.04", *measures("latency", SIZES), "stream:8"]
    threaded = ["p2p", "--threads", "0.05", "latency:8"]
    scene.compete(scene.measuring(Place(), 2, every, 30) + floor(local_floors), 75)
    scene.compete(scene.measuring(Place(), 2, threaded, 30, "threads-"), 20)


def foreign(scene: Scene) -> None:
    """The newest Open MPI's binary on Skiff and at home, and Skiff's own in the same turns."""
    arguments = ["p2p", "0.1", "latency:8"]
    own = replace(scene, peers=[]).measuring(Place(), 2, arguments, 30)
    for home in [peer for peer in scene.peers if isinstance(peer, OpenMpi)][-1:]:
        guests = replace(scene, skiffs=[replace(SKIFF, folder=home.folder)], peers=[home])
        scene.compete(guests.measuring(Place(), 2, arguments, 30, "openmpi-") + own, 25, factor=3)


def tcp(scene: Scene) -> None:
    def socket_floors() -> Figures:
        sizes = measures("tcp", SIZES)
        server = scene.on_host(1, [FLOOR, "0.05", "--listen", FLOOR_PORT, *sizes])
        dial = [FLOOR, "0.05", "--dial", scene.place.hosts[1], FLOOR_PORT, *sizes]
        return read_figures(run_against(server, scene.on_host(0, dial), 30))

    every = ["p2p", "0.05", *measures("latency", SIZES), "stream:8"]
    scene.compete(scene.measuring(scene.place, 2, every, 30) + floor(socket_floors), 70)


def perftest(scene: Scene, tool: str, size: int, iterations: int) -> list[float]:
    """Returns the columns of a perftest tool's one row."""
    def end(index: int) -> list[str]:
        device = f"-d rxe{index + 1} -x 1" if scene.place.soft_roce else ""
        words = f"{tool} -F -s {size} -n {iterations} {device} {os.environ.get('PERFTEST', '')}"
        return scene.on_host(index, ["taskset", "-c", str(index), *words.split()])

    output = run_against(end(1), end(0) + [scene.place.hosts[1]], 60, pause=1.5)
    row = re.search(rf"^ *{size} +{iterations} .*", output, re.MULTILINE)
    columns = [float(word) for word in row.group().split()] if row else []
    if not columns or not columns[3]:
        raise RunFailed(f"{tool} printed no figures")
    return columns


def verbs(scene: Scene) -> None:
    def perftest_floors() -> Figures:
        typical, average = 4, 3  # the columns of microseconds, and of MiB a second
        stream = perftest(scene, "ib_write_bw", MIB, 32 if scene.place.soft_roce else 5000)
        return {"ib_send_lat:8": perftest(scene, "ib_send_lat", 8, 5000)[typical],
                "ib_write_lat:8": perftest(scene, "ib_write_lat", 8, 5000)[typical],
                f"ib_write_bw:{MIB}": 1e6 / stream[average]}

    sizes = [8, MIB] if scene.place.soft_roce else SIZES
    every = ["p2p", "0.4", *measures("latency", sizes), f"stream:{MIB}"]
    scene.compete(scene.measuring(scene.place, 2, every, 45) + floor(perftest_floors), 240)


COLLECTIVES = ["allreduce:8", f"allreduce:{MIB}", f"bcast:{MIB}", f"alltoall:{KIB}"]


def collectives(scene: Scene, ranks: int, seconds: float, budget: float) -> None:
    every = ["collectives", str(seconds), *COLLECTIVES]
    scene.compete(scene.measuring(Place(crowded=ranks > 2), ranks, every, 12), budget)


def wide(scene: Scene, ranks: int, arguments: list[str], limit: float) -> None:
    """A peer takes so long to start that it has one turn, after Skiff's, in one setting. MPICH is
    left out: it polls without yielding, and at 16 ranks on two cores may already not finish."""
    def contestants(of: Scene) -> list[Contestant]:
        return of.measuring(Place(crowded=True), ranks, arguments, limit, f"{ranks}-")

    scene.compete(contestants(replace(scene, peers=[])), 10)
    peers: list[Mpi] = [peer for peer in scene.peers if isinstance(peer, OpenMpi)]
    every = contestants(replace(scene, skiffs=[], peers=peers))
    scene.compete([one for one in every if one.label.endswith("ob1")], 0)


def pairs(scene: Scene, size: int) -> None:
    every = [f"first:{size}", f"later:{size}", "memory:0", "descriptors:0"]
    wide(scene, WIDTH, ["pairs", GATE, "0.5", *every], 130)


def wide_collectives(scene: Scene) -> None:
    wide(scene, WIDTH // 2, ["collectives", "0.3", *COLLECTIVES], 60)


def overlap(scene: Scene) -> None:
    """A measure's name starts with "on-" or "off-", by whether there is a progress thread."""
    def on_and_off(peers: list[Mpi], arguments: list[str], prefix: str) -> list[Contestant]:
        def among(threaded: bool) -> Scene:
            return replace(scene, skiffs=[SKIFF], peers=peers,
                           settings=lambda mpi, place: mpi.progress_settings(place, threaded))

        return (among(True).measuring(scene.place, 2, arguments, 10, f"on-{prefix}")
                + among(False).measuring(scene.place, 2, arguments, 10, f"off-{prefix}"))

    busy = [f"{name}:{BUSY_MILLISECONDS}" for name in ["first", *OVERLAPS]]
    scene.compete(on_and_off(scene.peers, ["overlap", GATE, "0.05", *busy, "latency:8"], ""), 32)
    waiting = ["overlap", GATE, "0", *(f"{name}:0" for name in OVERLAPS)]
    alone = replace(scene, skiffs=[SKIFF], peers=[])
    scene.compete(alone.measuring(scene.place, 2, waiting, 10), 1)
    # A difference of a few percent takes many turns to show.
    scene.compete(on_and_off([], ["p2p", "0.04", "latency:8"], "alone-"), 6, factor=5)


def rma(scene: Scene) -> None:
    def busy_settings(mpi: Mpi, place: Place) -> Settings:
        threaded = mpi.progress_settings(place, True) if isinstance(mpi, Mpich) else {}
        return mpi.window_settings(place) | threaded

    every = ["rma", "0.05", "put:8", "atomic:8", "fence:0", "fence:8", f"get:{MIB}"]
    windows = replace(scene, settings=lambda mpi, place: mpi.window_settings(place))
    floors = [] if scene.place.hosts else floor(local_floors)
    scene.compete(windows.measuring(scene.place, 2, every, 20) + floors, 40)
    if scene.place.hosts:
        busy = ["rma", "0", f"busy:{BUSY_MILLISECONDS}"]
        computing = replace(scene, settings=busy_settings)
        scene.compete(computing.measuring(scene.place, 2, busy, 10), 15)


def files(scene: Scene) -> None:
    every = ["io", GATE, "0", *(f"{name}:{CUBE_EDGE}" for name in ("write", "read", "both"))]
    tuned = replace(scene, settings=lambda mpi, place: mpi.file_settings(place))
    scene.compete(tuned.measuring(Place(crowded=True), 8, every, 60), 120)


def matching(scene: Scene) -> None:
    contestants = scene.measuring(Place(), 2, ["scaling", "0", "tags:10000", "backlog:10000"], 20)
    scene.compete([one for one in contestants if "without" not in one.label], 10)


def start(scene: Scene) -> None:
    def fork_and_exec(count: int) -> Figures:
        script = "for i in " + "x " * count + "; do /bin/echo & done; wait"
        return {f"hello:{count}": time_command(["sh", "-c", script], count, 10)}

    for ranks in (2, 16):
        contestants = scene.launching(Place(crowded=ranks > 2), ranks, "hello", 20)
        scene.compete(contestants + floor(partial(fork_and_exec, ranks)), ranks + 2, factor=3)


def launch(scene: Scene, hosts: int, seconds: float) -> None:
    """Open MPI is tried on the smaller cluster only, where Hydra is well ahead of it."""
    peers = [peer for peer in scene.peers if hosts < 100 or isinstance(peer, Mpich)]
    place = replace(scene.place, crowded=True)
    for program, factor in (("hostname", 5), ("hello", 1)):
        contestants = replace(scene, peers=peers).launching(place, hosts, program, 10 + hosts / 5)
        contestants = [one for one in contestants if not re.match("Open MPI.*ucx", one.label)]
        scene.compete(contestants, seconds / 2, factor)


def skiff_alone(scene: Scene, take: Callable[[Mpi], Figures], seconds: float) -> None:
    contestants = [Contestant(skiff.name, partial(take, skiff)) for skiff in scene.skiffs]
    scene.compete(contestants, seconds * len(contestants))


def hops(scene: Scene) -> None:
    """The costs from which a launch on a far larger cluster is projected."""
    def hello(skiff: Mpi, hosts: int, ranks: int, fanout: int) -> float:
        slots = [f"{name}:{ranks}" for name in scene.place.hosts[:hosts]]
        place = replace(scene.place, hosts=slots)
        options = ["--fanout", str(fanout), "--bind-to", "none", "-n", str(hosts * ranks)]
        return time_command(skiff.launch(place) + options + [skiff.program("hello")], hosts, 60)

    def take(skiff: Mpi) -> Figures:
        one = hello(skiff, 1, 1, 1)
        return {"hop:1": (hello(skiff, HOP_HOSTS, 1, 1) - one) / (HOP_HOSTS - 1),
                "child:1": (hello(skiff, HOP_HOSTS, 1, HOP_HOSTS) - one) / (HOP_HOSTS - 1),
                "rank:1": (hello(skiff, 1, 257, 1) - one) / 256}

    skiff_alone(scene, take, 20)


def sync(scene: Scene) -> None:
    with mirroring.project(mirroring.FILES, 2 * KIB) as folder:
        scene.compete(mirroring.contestants(scene.place, folder, "small"), 60)
        few = replace(scene.place, hosts=scene.place.hosts[:2])
        scene.compete(mirroring.contestants(few, folder, "few")[:1], 15)
    with mirroring.project(mirroring.LARGE_MIB, MIB) as folder:
        with mirroring.links_of(scene.place, "1gbit"):
            scene.compete(mirroring.contestants(scene.place, folder, "large"), 40)


def spawn(scene: Scene) -> None:
    place = Place(crowded=True, spawns=True)
    contestants = scene.measuring(place, 5, ["spawn", "0.7", "round:300"], 8)
    scene.compete([one for one in contestants if "without" not in one.label], 25)


def scaling(scene: Scene) -> None:
    def measure(skiff: Mpi, ranks: int, *arguments: str) -> Figures:
        pin = [] if "init:0" in arguments else [PIN]
        command = [skiff.launcher, "-n", str(ranks), *pin, skiff.program("scaling"), "0.2"]
        return read_figures(run(command + list(arguments), 60), f"{ranks}-")

    def take(skiff: Mpi) -> Figures:
        program = partial(measure, skiff)
        queues = measures("posted", [1000, 10000]) + measures("unexpected", [1000, 10000])
        return (program(12, "idle:0") | program(102, "idle:0") | program(3, *queues)
                | program(2, *measures("waitall", [10000, 100000, 1000000]))
                | program(2, *measures("tags", [1000, 10000]))
                | program(50, "init:0", "memory:0") | program(500, "init:0", "memory:0"))

    skiff_alone(scene, take, 25)


def manners(scene: Scene) -> None:
    def take(skiff: Mpi) -> Figures:
        script = "sleep 0.1; grep Private_Dirty /proc/$PPID/smaps_rollup"
        daemon = run([skiff.launcher, "-n", "1", "sh", "-c", script], 10).split()[1]
        waiting = run([skiff.launcher, "-n", "2", skiff.program("p2p"), "0", "waiting:2"], 10)
        return read_figures(waiting) | {"daemon:0": float(daemon)}

    skiff_alone(scene, take, 6)


def own_instructions(profile: str) -> int:
    """A callgrind profile's total, less the calls into the Soft-RoCE provider, and less what the
    program's own two functions do."""
    caller = callee = ""
    in_call = False
    total = 0
    for line in profile.splitlines():
        key, _, value = line.partition("=")
        if in_call and callee.startswith("rxe_") and not caller.startswith("rxe_"):
            total -= sum(map(int, line.split()[1:2]))
        if not in_call and caller.startswith("counted_") and line[:1].isdigit():
            total -= sum(map(int, line.split()[1:2]))
        in_call = key == "calls"
        caller = value if key == "fn" else caller
        callee = value if key == "cfn" else callee
        total += int(line.split()[1]) if line.startswith("totals:") else 0
    return total


def instructions(scene: Scene) -> None:
    """Rank 0's profile stays beside the programs, for callgrind_annotate. The progress thread is
    off, because it would take messages while the program pauses."""
    rounds, pause = (256, 5000) if scene.place.soft_roce else (512, 0)

    def take(skiff: Mpi) -> Figures:
        with tempfile.TemporaryDirectory() as folder:
            callgrind = ["valgrind", "-q", "--tool=callgrind", "--toggle-collect=counted_*",
                         "--compress-strings=no", "--compress-pos=no",
                         f"--callgrind-out-file={folder}/%q{{PMI_RANK}}"]
            program = [skiff.program("instructions"), str(rounds), str(pause), f"{folder}/sent"]
            options = ["-x", "SKIFF_PROGRESS=off", "-n", "2"]
            run(skiff.launch(scene.place) + options + callgrind + program, 150)
            profile = Path(folder, "0").read_text()
        (OUTPUT / skiff.folder / f"callgrind.{scene.place.transport}").write_text(profile)
        return {"instructions:8": own_instructions(profile) / rounds}

    skiff_alone(scene, take, 0)


@dataclass
class Section:
    conduct: Callable[[Scene], None]
    transport: str = "shm"  # any other needs hosts, and so a lab
    hosts: int = 2
    real_ssh: bool = False
    takes_real_hosts: bool = False


SECTIONS = {
    "shm": Section(shm),
    "foreign": Section(foreign),
    "tcp": Section(tcp, "tcp", takes_real_hosts=True),
    "verbs": Section(verbs, "verbs", takes_real_hosts=True),
    "collectives": Section(partial(collectives, ranks=2, seconds=0.05, budget=35)),
    "crowded": Section(partial(collectives, ranks=16, seconds=0.15, budget=85)),
    "pairs-small": Section(partial(pairs, size=64)),
    "pairs-large": Section(partial(pairs, size=8 * KIB)),
    "wide-collectives": Section(wide_collectives),
    "overlap-shm": Section(overlap),
    "overlap-tcp": Section(overlap, "tcp"),
    "rma-shm": Section(rma),
    "rma-tcp": Section(rma, "tcp", takes_real_hosts=True),
    "files": Section(files),
    "matching": Section(matching),
    "start": Section(start),
    "launch-64": Section(partial(launch, hosts=64, seconds=120), "tcp", 64),
    "launch-499": Section(partial(launch, hosts=499, seconds=160), "tcp", 499),
    "hops": Section(hops, "tcp", HOP_HOSTS, real_ssh=True),
    "sync": Section(sync, "tcp", 16, real_ssh=True),
    "spawn": Section(spawn),
    "scaling": Section(scaling),
    "manners": Section(manners),
    "instructions": Section(instructions),
    "verbs-instructions": Section(instructions, "verbs"),
}
