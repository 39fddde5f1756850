"""Prints how many of Debian's MPI packages would load on Skiff. "make loadable" runs it.

usage: loadable.py LIBRARY_FOLDER DOWNLOAD_FOLDER

A package would load if Skiff has each MPI library that its files need, and every symbol that they
take from Debian's Open MPI or MPICH, which must be installed. The packages are read, never run."""

import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

SYSTEM = Path("/usr/lib") / subprocess.check_output(["gcc", "-dumpmachine"], text=True).strip()
MPI_LIKE = re.compile("mpi|opal|orte", re.IGNORECASE)


@dataclass
class Mpi:
    name: str
    package: str
    sonames: list[str]


MPIS = [
    Mpi("Open MPI", "libopenmpi3",
        ["libmpi.so.40", "libmpi_cxx.so.40", "libmpi_mpifh.so.40", "libmpi_usempif08.so.40",
         "libmpi_usempi_ignore_tkr.so.40", "libopen-pal.so.40", "libopen-rte.so.40"]),
    Mpi("MPICH", "libmpich12", ["libmpich.so.12", "libmpichcxx.so.12", "libmpichfort.so.12"]),
]


@dataclass
class Elf:
    """What a file asks of others. An import has a size if an executable copies it, or else 0."""

    needed: list[str]
    imports: dict[str, int]


def output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def symbols(path: Path, *options: str) -> dict[str, tuple[str, int]]:
    """Each one's type, as nm has it, and its size."""
    rows = map(str.split, output("nm", "--dynamic", "--portability", *options, path).splitlines())
    return {row[0]: (row[1], int(row[3], 16) if row[3:] else 0) for row in rows}


def needed_by(path: Path) -> list[str]:
    return re.findall(r"\(NEEDED\).*\[(.*)\]", output("readelf", "--dynamic", path))


def read_elf(path: Path) -> Elf:
    copied = set(re.findall(r"_COPY +\w+ +(\S+)", output("readelf", "--relocs", "--wide", path)))
    return Elf(needed_by(path), {name: size for name, (kind, size) in symbols(path).items()
                                 if MPI_LIKE.search(name) and (kind == "U" or name in copied)})


def elves_in(archive: Path) -> Iterator[Elf]:
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", archive], stdout=subprocess.PIPE) as dpkg:
        with tarfile.open(fileobj=dpkg.stdout, mode="r|") as members:
            for member in members:
                content = members.extractfile(member) if member.isfile() else None
                if content and (magic := content.read(4)) == b"\x7fELF":
                    with tempfile.NamedTemporaryFile() as copy:
                        copy.write(magic)
                        shutil.copyfileobj(content, copy)
                        copy.flush()
                        yield read_elf(Path(copy.name))


def read_package(name: str, downloads: Path) -> list[Elf]:
    """What was read is kept, so only the first run is slow."""
    kept = downloads / f"{name}.json"
    if not kept.exists():
        if not any(downloads.glob(f"{name}_*.deb")):
            subprocess.run(["apt-get", "-qq", "download", name], cwd=downloads, check=True)
        archive = max(downloads.glob(f"{name}_*.deb"))
        kept.write_text(json.dumps([asdict(each) for each in elves_in(archive)]))
    return [Elf(**each) for each in json.loads(kept.read_text())]


def packages_on(mpi: Mpi) -> list[str]:
    """Those that depend on it, less its own parts and the debugging builds of others."""
    names = set(output("apt-cache", "rdepends", "--important", mpi.package).split()[3:])
    own = {"openmpi-bin", "libopenmpi-dev", "mpich", "libmpich-dev"}
    return sorted(name for name in {each.lstrip("|") for each in names} - own
                  if not name.endswith("-dbg"))


def exports(folder: Path, sonames: list[str]) -> dict[str, int]:
    """The sizes of the symbols in those of the libraries that are there, and in what they need."""
    found: dict[str, int] = {}
    for path in (folder / soname for soname in sonames if MPI_LIKE.search(soname)):
        if path.exists():
            found |= exports(folder, needed_by(path))
            found |= {name: size for name, (_, size) in symbols(path, "--defined-only").items()}
    return found


def report(mpi: Mpi, libraries: Path, downloads: Path) -> bool:
    theirs = {name for soname in mpi.sonames for name in symbols(SYSTEM / soname, "--defined-only")}
    if not theirs:
        sys.exit(f"loadable.py: {mpi.package} is not installed")
    ours = exports(libraries, mpi.sonames)
    lacks: dict[str, set[str]] = {}
    imported: set[str] = set()
    for package in packages_on(mpi):
        for elf in read_package(package, downloads):
            if needed := set(elf.needed) & set(mpi.sonames):
                taken = elf.imports.keys() & theirs
                imported |= taken
                lacks.setdefault(package, set()).update(
                    (soname for soname in needed if not (libraries / soname).exists()),
                    (name for name in taken
                     if name not in ours or elf.imports[name] not in (0, ours[name])))
    failing = {package: sorted(names) for package, names in lacks.items() if names}
    print(f"{mpi.name}: {len(lacks) - len(failing)} of {len(lacks)} packages would load; "
          f"they import {len(imported)} symbols")
    for package, names in failing.items():
        more = f" and {len(names) - 4} more" if len(names) > 4 else ""
        print(f"  {package} lacks {' '.join(names[:4])}{more}")
    return bool(lacks) and not failing


def main() -> int:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    libraries, downloads = map(Path, sys.argv[1:])
    downloads.mkdir(parents=True, exist_ok=True)
    return 0 if all([report(mpi, libraries, downloads) for mpi in MPIS]) else 1


if __name__ == "__main__":
    sys.exit(main())
