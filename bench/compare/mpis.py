"""Skiff and the installed peers: how each compiles, and the settings in which each is tried."""

import os
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from turns import BASELINE_LABEL, SKIFF_LABEL

BENCH = Path(__file__).resolve().parent.parent
ROOT = BENCH.parent
OUTPUT = ROOT / "build" / "bench"

Settings = dict[str, list[str]]


@dataclass
class Place:
    """Where a job runs: on this host, or with one rank on each of some hosts."""

    transport: str = "shm"
    hosts: list[str] = field(default_factory=list)
    agent: str = "ssh"
    crowded: bool = False  # more ranks than CPUs
    spawns: bool = False
    soft_roce: bool = False

    def has_our_cpus(self) -> bool:
        return not self.hosts or self.agent == "lab-rsh"


@dataclass
class Mpi:
    name: str
    folder: str
    launcher: str
    compiler: str = ""

    def program(self, name: str) -> str:
        return str(OUTPUT / self.folder / name)

    def is_installed(self) -> bool:
        return bool(shutil.which(self.launcher) and shutil.which(self.compiler))

    def build(self) -> None:
        """Compiles the programs that are out of date, with the compiler that Skiff's had."""
        (OUTPUT / self.folder).mkdir(parents=True, exist_ok=True)
        sources = [*BENCH.rglob("*.[ch]"), *ROOT.glob("src/tools/*.h")]
        newest = max(path.stat().st_mtime for path in sources)
        own_libraries = [f"-Wl,-rpath,{Path(self.compiler).parent.parent}/lib"]
        for source in (BENCH / "programs").glob("*.c"):
            program = Path(self.program(source.stem))
            if not program.exists() or program.stat().st_mtime < newest:
                subprocess.run(
                    [self.compiler, "-O2", "-w", "-D_GNU_SOURCE", str(source), "-o", str(program)]
                    + (own_libraries if "/" in self.compiler else []),
                    env=os.environ | {"OMPI_CC": "gcc", "MPICH_CC": "gcc"},
                    check=True,
                )

    def launch(self, place: Place) -> list[str]:
        """The launcher, and the options that say where the job runs."""
        raise NotImplementedError

    def settings(self, place: Place) -> Settings:
        """The options of each setting that might be this MPI's best there, by name."""
        raise NotImplementedError

    def progress_settings(self, place: Place, threaded: bool) -> Settings:
        """The same with a progress thread, if it has one there, or with none."""
        raise NotImplementedError

    def window_settings(self, place: Place) -> Settings:
        """The same for one-sided communication."""
        return self.settings(place)

    def file_settings(self, place: Place) -> Settings:
        """The same for MPI-IO."""
        return self.settings(place)


class Skiff(Mpi):
    def launch(self, place: Place) -> list[str]:
        hosts = ["--agent", place.agent, "-H", ",".join(place.hosts), "--btl", place.transport]
        return [self.launcher] + (hosts if place.hosts else [])

    def settings(self, place: Place) -> Settings:
        return {"": []}

    def progress_settings(self, place: Place, threaded: bool) -> Settings:
        return {"": [] if threaded else ["-x", "SKIFF_PROGRESS=off"]}


def ucx_variables(place: Place) -> dict[str, str]:
    if place.transport == "tcp":
        return {"UCX_TLS": "tcp,self"}
    for_the_lab = {"UCX_UD_VERBS_ETH_DGID_CHECK": "n"} if place.soft_roce else {}
    return {"UCX_TLS": "rc,self"} | for_the_lab


def mca(**parameters: str) -> list[str]:
    return [word for key, value in parameters.items() for word in ("--mca", key, value)]


@dataclass
class OpenMpi(Mpi):
    major: int = 4

    def launch(self, place: Place) -> list[str]:
        words = [self.launcher, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        if place.hosts:
            agent = "plm_rsh_agent" if self.major == 4 else "plm_ssh_agent"
            words += ["--mca", agent, place.agent, "-H", ",".join(place.hosts)]
        return words + mca(mpi_yield_when_idle=str(int(place.crowded)))

    def settings(self, place: Place) -> Settings:
        ucx = mca(pml="ucx", pml_ucx_tls="any", pml_ucx_devices="any", btl="self")
        if place.hosts:
            ucx += [w for k, v in ucx_variables(place).items() for w in ("-x", f"{k}={v}")]
        if place.transport == "verbs":
            return {"ucx": ucx}
        if place.transport == "tcp":
            return {"ob1": mca(pml="ob1", btl="self,tcp"), "ucx": ucx}
        between_jobs = ",tcp" if place.spawns else ""
        if self.major == 4:
            ob1 = mca(pml="ob1", btl="self,vader" + between_jobs)
            no_cma = mca(btl_vader_single_copy_mechanism="none")
        else:
            ob1 = mca(pml="ob1", btl="self,sm" + between_jobs)
            no_cma = mca(smsc="^cma")
        return {"ob1": ob1, "ob1 without CMA": ob1 + no_cma, "ucx": ucx}

    def progress_settings(self, place: Place, threaded: bool) -> Settings:
        """Its only progress thread is the TCP BTL's."""
        ob1 = self.settings(place)["ob1"]
        if not threaded:
            return {"ob1": ob1}
        on_tcp = {"ob1 with its TCP thread": ob1 + mca(btl_tcp_progress_thread="1")}
        return on_tcp if place.transport == "tcp" else {}

    def window_settings(self, place: Place) -> Settings:
        """Each osc component that can serve there. Debian's defaults leave none for TCP."""
        every = self.settings(place)
        over_ob1 = ["sm", "rdma"] if not place.hosts else ["pt2pt" if self.major == 4 else "rdma"]
        settings = {f"osc {name}": every["ob1"] + mca(osc=name) for name in over_ob1}
        return settings | {"osc ucx": every["ucx"] + mca(osc="ucx")}

    def file_settings(self, place: Place) -> Settings:
        """OMPIO as it chooses for itself and with each way of gathering, and its copy of ROMIO."""
        ob1 = self.settings(place)["ob1"]
        ompio = ob1 + mca(io="ompio")
        ways = ["vulcan", "dynamic_gen2", "individual"] + ["two_phase"] * (self.major == 4)
        return {"OMPIO": ompio, "ROMIO": ob1 + mca(io="^ompio"),
                **{f"OMPIO {way}": ompio + mca(fcoll=way) for way in ways}}


def genv(variables: dict[str, str]) -> list[str]:
    return [word for key, value in variables.items() for word in ("-genv", key, value)]


class Mpich(Mpi):
    def launch(self, place: Place) -> list[str]:
        if not place.hosts:
            return [self.launcher]
        agent = shutil.which(place.agent) or place.agent
        kind = "ssh" if place.agent == "ssh" else "rsh"
        return [self.launcher, "-launcher", kind, "-launcher-exec", agent,
                "-hosts", ",".join(place.hosts)]

    def settings(self, place: Place) -> Settings:
        if place.hosts:
            return {"ucx": genv(ucx_variables(place))}
        no_cma = genv({"UCX_TLS": "self,posix", "MPIR_CVAR_CH4_CMA_ENABLE": "0"})
        return {"defaults": [], "without CMA": no_cma}

    def progress_settings(self, place: Place, threaded: bool) -> Settings:
        name, options = next(iter(self.settings(place).items()))
        if not threaded:
            return {name: options}
        return {f"{name} with its thread": options + genv({"MPIR_CVAR_ASYNC_PROGRESS": "1"})}


SKIFF = Skiff(SKIFF_LABEL, "skiff", str(ROOT / "build" / "mpirun"))


def baseline_at(prefix: Path) -> Mpi:
    """Another installation of Skiff. Its programs have a folder of their own, by its path."""
    return Skiff(BASELINE_LABEL, "baseline" + str(prefix).replace("/", "-"),
                 f"{prefix}/bin/mpirun", f"{prefix}/bin/mpicc")


def find_peers() -> list[Mpi]:
    """Debian's two, and the newer ones under $OPENMPI5 and $MPICH5."""
    openmpi5 = os.environ.get("OPENMPI5", "/opt/openmpi5")
    mpich5 = os.environ.get("MPICH5", "/opt/mpich5")
    peers = [
        OpenMpi("Open MPI 4", "openmpi4", "mpirun.openmpi", "mpicc.openmpi", 4),
        OpenMpi("Open MPI 5", "openmpi5", f"{openmpi5}/bin/mpirun", f"{openmpi5}/bin/mpicc", 5),
        Mpich("MPICH 4", "mpich4", "mpirun.mpich", "mpicc.mpich"),
        Mpich("MPICH 5", "mpich5", f"{mpich5}/bin/mpirun", f"{mpich5}/bin/mpicc"),
    ]
    return [peer for peer in peers if peer.is_installed()]
