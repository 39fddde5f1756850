"""Runs contestants in turns, within a time, and keeps every figure. Lower is always better."""

import math
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import median

SKIFF_LABEL = "Skiff"
BASELINE_LABEL = "Baseline"
FLOOR_LABEL = "floor"
NOT_PEERS = (SKIFF_LABEL, BASELINE_LABEL, FLOOR_LABEL)
# A setting this many times slower than another peer, in every measure, needs no more turns.
HOPELESS = 1.5

Figures = dict[str, float]


class RunFailed(Exception):
    pass


@dataclass
class Results:
    """By measure, then by contestant, one figure for each turn."""

    figures: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def peers(self, measure: str) -> dict[str, list[float]]:
        every = self.figures.get(measure, {})
        return {label: every[label] for label in every if label not in NOT_PEERS}

    def best_peer(self, measure: str) -> str | None:
        peers = self.peers(measure)
        return min(peers, key=lambda label: median(peers[label])) if peers else None


@dataclass
class Contestant:
    label: str
    take: Callable[[], Figures]


def start(command: list[str]) -> "subprocess.Popen[str]":
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                            stderr=subprocess.PIPE, text=True, start_new_session=True)


def finish(process: "subprocess.Popen[str]", limit: float) -> str:
    """Returns the output. A command that overruns is ended, with all that it started."""
    def overrun(*_: object) -> None:
        raise RunFailed(f"not finished in {limit:g} s")

    # With a timeout of its own, communicate polls for the exit, which adds to a short command.
    signal.signal(signal.SIGALRM, overrun)
    signal.setitimer(signal.ITIMER_REAL, limit)
    try:
        output, errors = process.communicate()
    except BaseException:
        signal.alarm(0)
        for ending in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, ending)
                process.wait(5)
        raise
    signal.alarm(0)
    if process.returncode:
        said = [line.strip() for line in (errors + output).splitlines() if line.strip("- ")]
        raise RunFailed(f"status {process.returncode}: {said[0][:120] if said else 'no message'}")
    return output


def run(command: list[str], limit: float) -> str:
    return finish(start(command), limit)


def run_against(server: list[str], client: list[str], limit: float, pause: float = 0) -> str:
    """Returns the client's output."""
    serving = start(server)
    time.sleep(pause)
    try:
        return run(client, limit)
    finally:
        finish(serving, 5)


def read_figures(output: str, prefix: str = "") -> Figures:
    """Reads the "NAME:NUMBER VALUE" lines that the programs print."""
    lines = [line.split() for line in output.splitlines()]
    return {prefix + words[0]: float(words[1])
            for words in lines if len(words) == 2 and words[0].rpartition(":")[2].isdigit()}


def time_command(command: list[str], lines: int, limit: float) -> float:
    """Returns the milliseconds of a command that must print so many lines."""
    begun = time.perf_counter()
    printed = len(run(command, limit).splitlines())
    spent = time.perf_counter() - begun
    if printed < lines:
        raise RunFailed(f"{printed} lines of output, not {lines}")
    return spent * 1e3


def is_hopeless(results: Results, label: str) -> bool:
    entered = [peers for peers in map(results.peers, results.figures) if label in peers]
    return bool(entered) and all(
        min(peers[label]) > HOPELESS * min(median(values) for values in peers.values())
        for peers in entered)


def compete(results: Results, contestants: list[Contestant], turns: int, seconds: float) -> None:
    """Everyone gets a first turn. A further one goes to those whose last fits in the time left.

    The time that a failed run took is given back, so a peer that hangs costs the rest no turns.
    """
    deadline = time.monotonic() + seconds
    costs = [0.0] * len(contestants)
    for turn in range(turns):
        for index, contestant in enumerate(contestants):
            begun = time.monotonic()
            is_peer = contestant.label not in NOT_PEERS
            is_late = begun + costs[index] > deadline + (0 if is_peer else seconds / 4)
            if turn and (is_late or is_hopeless(results, contestant.label)):
                continue
            try:
                figures = contestant.take()
                if not all(map(math.isfinite, figures.values())):
                    raise RunFailed("a figure is not a number")
                for measure, value in figures.items():
                    every = results.figures.setdefault(measure, {})
                    every.setdefault(contestant.label, []).append(value)
                costs[index] = time.monotonic() - begun
            except RunFailed as failure:
                results.failures[contestant.label] = str(failure)
                costs[index] = float("inf")
                deadline += time.monotonic() - begun
                print(f"  {contestant.label}: {failure}", file=sys.stderr)
