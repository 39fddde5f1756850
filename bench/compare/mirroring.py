"""--sync beside rsync to each host in turn, over real ssh. It runs inside the cluster lab, where
each host has a $TMPDIR of its own."""

import os
import random
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mpis import SKIFF, Place
from turns import SKIFF_LABEL, Contestant, Figures, RunFailed, run, time_command

FILES = 10000
LARGE_MIB = 32
LIMIT = 300


@contextmanager
def project(count: int, size: int) -> Iterator[str]:
    """A folder of files that cannot be compressed, a hundred to a subfolder."""
    with tempfile.TemporaryDirectory() as top:
        generator = random.Random(1)
        for number in range(count):
            path = Path(top, f"part{number // 100}", f"file{number}")
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(generator.randbytes(size))
        yield top


@contextmanager
def links_of(place: Place, rate: str) -> Iterator[None]:
    """Limits what each host sends, the head included. Its link is the lab's bridge."""
    def each(verb: str, *rest: str) -> None:
        run(["tc", "qdisc", verb, "dev", "br0", "root", *rest], 10)
        for host in place.hosts:
            run(["lab-rsh", host, "tc", "qdisc", verb, "dev", "eth0", "root", *rest], 10)

    each("add", "tbf", "rate", rate, "burst", "256kb", "latency", "50ms")
    try:
        yield
    finally:
        each("del")


def contestants(place: Place, folder: str, name: str) -> list[Contestant]:
    """Each turn starts with no copies. Skiff's time includes the job and the way home."""
    store = os.environ["SKIFF_SYNC_STORE"] = f"{tempfile.gettempdir()}/store"
    count = sum(path.is_file() for path in Path(folder).rglob("*"))

    def check_and_clear() -> None:
        for host in place.hosts:
            script = f"find {store} -type f -name 'file*' | wc -l; rm -rf {store}"
            if int(run(["lab-rsh", host, script], LIMIT)) != count:
                raise RunFailed(f"{host} did not get all the files")

    def skiff() -> Figures:
        def job(*options: str) -> float:
            return time_command([*SKIFF.launch(place), *options, "echo"], len(place.hosts), LIMIT)

        plain = job()
        first, second = job("--sync", folder), job("--sync", folder)
        check_and_clear()
        return {f"{name}:0": first, f"{name}-again:0": second - plain}

    def rsync() -> Figures:
        spent = sum(time_command(["rsync", "-a", f"{folder}/", f"{host}:{store}"], 0, LIMIT)
                    for host in place.hosts)
        check_and_clear()
        return {f"{name}:0": spent}

    # The first launch also copies mpirun.
    run([*SKIFF.launch(place), "true"], LIMIT)
    return [Contestant(SKIFF_LABEL, skiff), Contestant("rsync in turn", rsync)]
