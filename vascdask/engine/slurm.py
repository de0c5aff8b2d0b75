"""Workers as SLURM jobs, through dask-jobqueue, as many as the work needs."""

import asyncio
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import psutil

from vascdask.core.storage import Location, StorePath
from vascdask.engine.cluster import ONE_THREAD, ClusterFault, Resources, Workers, format_resources, on_scheduler
from vascdask.engine.dashboard import NO_DASHBOARD_ADDRESS, Dashboard, log_link, scheduler_options
from vascdask.errors import VascdaskError

IDLE_SECONDS = 60  # before a job is given back: it is slow to get another, and stages have short gaps between them
SCALE_SECONDS = 0.5
QUEUE_SECONDS = 10  # between questions to SLURM's controller, asked only while a job has no worker
FAILED_JOBS = 3  # in a row that end with no worker, before that is taken for a fault
SQUEUE = ["squeue", "--me", "--all", "--noheader", "--format=%A"]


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
    folder: Location | StorePath = "~/.cache/vascdask/slurm"

    def __post_init__(self) -> None:
        if self.interface not in (known := psutil.net_if_addrs()):
            raise VascdaskError(f"[slurm] needs the interface of the cluster's private network: {', '.join(known)}")
        if min(self.jobs, self.cores) < 1:
            raise VascdaskError("jobs and cores under [slurm] must be at least 1")
        if not (path := StorePath.of(self.folder).path) or shlex.quote(str(path)) != str(path):  # job scripts name it
            raise VascdaskError(f"folder under [slurm] must be a path that a shell needs no quotes for: {self.folder}")
        if not re.fullmatch(r"\d+(\.\d+)? ?[MGT]i?B?", self.memory, re.IGNORECASE):
            raise VascdaskError(f"memory under [slurm] must be a size such as '16GiB', not {self.memory!r}")

    @property
    def limits(self) -> list[tuple[int, int]]:
        """The bytes and the threads of each worker, once all the jobs are running."""
        from dask.utils import parse_bytes

        return [(parse_bytes(self.memory) // self.cores, 1)] * (self.jobs * self.cores)


@contextmanager
def on_slurm(slurm: Slurm, dashboard: Dashboard | None = None, resources: Resources | None = None) -> Iterator[Workers]:
    """Start a scheduler here, on one interface and behind a throwaway certificate. No job outlives it for long.

    Each worker has one thread, the given `resources`, and an equal share of its job's memory.
    """
    if not shutil.which("sbatch"):
        raise VascdaskError("the settings have a table [slurm], but there is no sbatch on this machine")
    try:
        from dask_jobqueue import SLURMCluster
    except ImportError:
        raise VascdaskError("[slurm] needs dask-jobqueue; install it with: pip install 'vascdask[slurm]'") from None
    from distributed import Client

    worker_arguments = ["--no-dashboard", "--dashboard-address", NO_DASHBOARD_ADDRESS]
    if resources:
        worker_arguments += ["--resources", format_resources(resources)]
    (folder := Path(str(StorePath.of(slurm.folder)))).mkdir(parents=True, exist_ok=True)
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
            security=_create_certificate(Path(keys)),
            scheduler_options=scheduler_options(dashboard),
            worker_extra_args=worker_arguments,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
        on_scheduler(client) as workers,
    ):
        if dashboard:
            log_link(dashboard.link(client))
        scaling = asyncio.run_coroutine_threadsafe(_scale_with_backlog(cluster, slurm), cluster.loop.asyncio_loop)

        def slots() -> int:
            if scaling.done():
                scaling.result()
            return workers.slots()

        try:
            yield replace(workers, slots=slots, resources=resources or {}, planned=slurm.limits)
        finally:
            scaling.cancel()


def _create_certificate(folder: Path) -> Any:
    """Create a certificate, in files that jobs can read. `folder` is open to its owner alone."""
    from vascdask.engine.tls import Security

    made, file = Security.temporary().get_tls_config_for_role("worker"), folder / "dask.pem"
    file.write_text(made["key"] + made["cert"])
    files = {f"tls_{role}_{part}": str(file) for role in ("client", "scheduler", "worker") for part in ("cert", "key")}
    return Security(require_encryption=True, tls_ca_file=str(file), **files)


async def _scale_with_backlog(cluster: Any, slurm: Slurm) -> None:
    """Keep as many jobs as there is work for.

    Dask's own `adapt` counts workers, not jobs, and waits for ever for those of a job that has ended.
    """
    scheduler, jobs, connected = cluster.scheduler, cluster.worker_spec, set[str]()
    failed, queried_at, needed_at = 0, time.monotonic(), time.monotonic()
    while True:
        await asyncio.sleep(SCALE_SECONDS)
        now, working = time.monotonic(), dict[str, bool]()
        for worker in scheduler.workers.values():
            name = worker.name if worker.name in jobs else worker.name.rpartition("-")[0]
            working[name] = working.get(name, False) or bool(worker.processing)
        if working.keys() - connected:
            failed = 0
        connected |= working.keys()

        if (absent := cluster.workers.keys() - working) and now - queried_at > QUEUE_SECONDS:
            queried_at, queue = now, await asyncio.to_thread(subprocess.run, SQUEUE, capture_output=True, text=True)
            for name in absent & cluster.workers.keys():
                if not queue.returncode and cluster.workers[name].job_id not in queue.stdout.split():
                    del jobs[name]
                    failed += name not in connected
            await cluster  # forgets them, before their names are used again
        connected &= jobs.keys()
        if failed >= FAILED_JOBS:
            raise ClusterFault(f"SLURM jobs end before their workers connect; see the logs in {slurm.folder}")

        backlog = sum(task.state in ("queued", "no-worker", "processing") for task in scheduler.tasks.values())
        wanted = min(slurm.jobs, -(-backlog // slurm.cores))
        while len(jobs) < wanted:
            jobs.update(cluster.new_worker_spec())
        if len(jobs) == wanted:
            needed_at = now
        elif now - needed_at > IDLE_SECONDS:
            idle = sorted((name for name in jobs if not working.get(name)), key=working.__contains__)  # queued first
            for name in idle[: len(jobs) - wanted]:
                del jobs[name]
        try:
            await cluster  # submits and cancels
        except RuntimeError as error:
            for job in cluster.workers.values():
                if job.job_id is None:
                    job.status = type(job.status).failed  # or closing the cluster fails too
            raise ClusterFault(f"SLURM refused a job: {str(error).rpartition('stderr:')[2].strip()}") from error
