"""Workers as SLURM jobs, through dask-jobqueue, as many as the work needs."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from vascdask.engine.cluster import LOOPBACK, ONE_THREAD, Workers, on_scheduler
from vascdask.errors import VascdaskError
from vascdask.storage import Location, Place

IDLE_SECONDS = 60  # before a job is given back: it is slow to get another, and stages have short gaps between them


@dataclass(frozen=True)
class Slurm:
    """The table [slurm] of a settings file. Cores, memory and time are those of one job."""

    interface: str = ""
    jobs: int = 10
    cores: int = 8
    memory: str = "16GiB"
    walltime: str = "04:00:00"
    queue: str | None = None
    account: str | None = None
    directives: Sequence[str] = ()
    prologue: Sequence[str] = ()
    folder: Location | Place = "~/.cache/vascdask/slurm"

    def __post_init__(self) -> None:
        if self.interface not in (known := psutil.net_if_addrs()):
            raise VascdaskError(f"[slurm] needs the interface of the cluster's private network: {', '.join(known)}")
        if min(self.jobs, self.cores) < 1:
            raise VascdaskError("jobs and cores under [slurm] must be at least 1")


@contextmanager
def on_slurm(slurm: Slurm) -> Iterator[Workers]:
    """The scheduler runs here, on one interface and behind a throwaway certificate. No job outlives it for long."""
    if not shutil.which("sbatch"):
        raise VascdaskError("the settings have a table [slurm], but there is no sbatch on this machine")
    try:
        from dask_jobqueue import SLURMCluster
    except ImportError:
        raise VascdaskError("[slurm] needs dask-jobqueue: install vascdask with its extra, '.[slurm]'") from None
    from distributed import Client

    (folder := Path(str(Place.of(slurm.folder)))).mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="keys-", dir=folder) as keys,
        SLURMCluster(
            job_name="vascdask",
            queue=slurm.queue,
            account=slurm.account,
            cores=slurm.cores,
            processes=slurm.cores,
            memory=slurm.memory,
            walltime=slurm.walltime,
            job_extra_directives=list(slurm.directives),
            job_script_prologue=[*(f"export {name}={value}" for name, value in ONE_THREAD.items()), *slurm.prologue],
            log_directory=str(folder),
            interface=slurm.interface,
            security=True,
            shared_temp_directory=keys,
            scheduler_options={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
            worker_extra_args=["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"],
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
        on_scheduler(client) as workers,
    ):
        cluster.adapt(maximum_jobs=slurm.jobs, interval="1s", wait_count=IDLE_SECONDS)
        yield workers
