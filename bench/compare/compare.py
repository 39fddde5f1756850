"""Compares Skiff with the installed peers, and prints the table. "make bench" runs it.

Each section's figures are kept in build/bench/results, so sections can be run one at a time."""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

import plot
import table
from mpis import BENCH, OUTPUT, ROOT, SKIFF, Mpi, Place, baseline_at, find_peers
from sections import SECTIONS, Scene, Section
from turns import Results, run

RESULTS = OUTPUT / "results"
RECORDED = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of: {' '.join(SECTIONS)}; or none")
    parser.add_argument("--hosts", help="two real hosts that see this folder, in place of the labs")
    parser.add_argument("--peers", default="", help="only those whose name matches this pattern")
    parser.add_argument("--baseline", type=lambda path: Path(path).resolve(),
                        help="the prefix of another Skiff, to measure beside this one")
    parser.add_argument("--turns", type=int, default=9, help="the most runs of each contestant")
    parser.add_argument("--record", action="store_true",
                        help="write all the kept figures into bench/README.md and bench/plot.svg")
    parser.add_argument("--in-lab", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - {*SECTIONS, "none"}:
        parser.error(f"no section {min(unknown)}; there are {', '.join(SECTIONS)}")
    if arguments.hosts and len(arguments.hosts.split(",")) != 2:
        parser.error("--hosts takes two names, with a comma between")
    if arguments.baseline and not baseline_at(arguments.baseline).is_installed():
        parser.error(f"{arguments.baseline} has no bin/mpirun and bin/mpicc")
    return arguments


def place_of(section: Section, real_hosts: str | None) -> Place:
    if section.transport == "shm":
        return Place()
    if real_hosts and section.takes_real_hosts:
        return Place(section.transport, real_hosts.split(","))
    if section.transport == "verbs":
        return Place("verbs", ["host1", "host2"], "lab-ssh", soft_roce=True)
    nodes = [f"node{number + 1}" for number in range(section.hosts)]
    return Place("tcp", nodes, "ssh" if section.real_ssh else "lab-rsh")


def lab_of(section: Section) -> list[str]:
    if section.transport == "verbs":
        return ["t/lab/verbs-lab", "-n", "2", "-t", "400"]
    return ["t/lab/cluster-lab", *(["-s"] if section.real_ssh else []), str(section.hosts)]


def run_section(name: str, skiffs: list[Mpi], peers: list[Mpi],
                arguments: argparse.Namespace) -> None:
    section = SECTIONS[name]
    kept = RESULTS / f"{name}.json"
    is_real = section.transport == "shm" or (arguments.hosts and section.takes_real_hosts)
    if is_real or arguments.in_lab:
        scene = Scene(skiffs, peers, place_of(section, arguments.hosts), arguments.turns, Results())
        section.conduct(scene)
        kept.write_text(json.dumps({"place": asdict(scene.place), **asdict(scene.results)}))
    elif os.geteuid() != 0:
        print("  skipped: its lab needs root", file=sys.stderr)
    else:
        kept.unlink(missing_ok=True)
        again = [sys.executable, "-B", __file__, "--in-lab", name, "--peers", arguments.peers,
                 "--turns", str(arguments.turns)]
        again += ["--baseline", str(arguments.baseline)] if arguments.baseline else []
        subprocess.run(lab_of(section) + again, check=False, cwd=ROOT)


def describe_setting(peers: list[Mpi], places: list[Place]) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = []
    for mpi in [SKIFF, *peers]:
        version = re.search(r"\d+\.\d+\.\d+", run([mpi.launcher, "--version"], 10))
        versions.append(f"{mpi.name.rstrip(' 0123456789')} {version.group() if version else ''}")
    text = (f"{time.strftime('%Y-%m-%d')}, on {os.cpu_count()} CPUs of "
            f"{model.group(1) if model else os.uname().machine}:\n{', '.join(versions)}.")
    if any(place.soft_roce for place in places):
        text += "\nThe verbs figures are Soft-RoCE in QEMU, and say nothing of InfiniBand hardware."
    return text


def report(names: list[str], peers: list[Mpi], record: bool) -> bool:
    """Returns whether Skiff ran in every section."""
    kept = {name: json.loads(path.read_text()) for name in names
            if (path := RESULTS / f"{name}.json").exists()}
    sections = {name: Results(data["figures"], data["failures"]) for name, data in kept.items()}
    places = [Place(**data["place"]) for data in kept.values()]
    text = table.render(sections, describe_setting(peers, places))
    print(text, end="")
    (OUTPUT / "table.md").write_text(text)
    (BENCH if record else OUTPUT).joinpath("plot.svg").write_text(plot.render(sections))
    if record:
        readme = BENCH / "README.md"
        readme.write_text(RECORDED.sub(lambda _: text, readme.read_text()))
    return all(SKIFF.name not in results.failures for results in sections.values())


def main() -> int:
    arguments = read_arguments()
    os.sched_setaffinity(0, {0, 1})
    peers = [peer for peer in find_peers() if re.search(arguments.peers, peer.name)]
    baselines = [baseline_at(arguments.baseline)] if arguments.baseline else []
    skiffs = [SKIFF, *baselines]
    if arguments.in_lab:
        run_section(arguments.sections[0], skiffs, peers, arguments)
        return 0

    RESULTS.mkdir(parents=True, exist_ok=True)
    for mpi in baselines + peers:
        mpi.build()
    usual = ["shm", "tcp", "verbs"] if arguments.hosts else list(SECTIONS)
    names = [name for name in arguments.sections or usual if name != "none"]
    for name in names:
        print(f"{time.strftime('%T')} {name}", file=sys.stderr)
        run_section(name, skiffs, peers, arguments)
    shown = list(SECTIONS) if arguments.record or not names else names
    return 0 if report(shown, peers, arguments.record) else 1


if __name__ == "__main__":
    sys.exit(main())
