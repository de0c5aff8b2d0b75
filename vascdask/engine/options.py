"""The options that say where a command's tasks run, and the workers that follow from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from vascdask.engine import cluster
from vascdask.engine.dashboard import Dashboard, log_link
from vascdask.errors import VascdaskError

THREADS, PROCESSES, CLUSTER = "threads", "processes", "cluster"
MOST_WORKERS = 1024  # on one machine; more is surely a typing error


@dataclass(frozen=True)
class ClusterOptions:
    """With neither `workers` nor `scheduler`, the command chooses how many tasks run on this machine."""

    workers: int | None = None
    scheduler: Any = None  # an address, a distributed.Client, or cluster.Workers
    dashboard: Dashboard | None = None
    resources: cluster.Resources = field(default_factory=dict)  # for each worker process that we start

    @classmethod
    def of(
        cls,
        workers: Any,
        scheduler: Any,
        dashboard: bool | str | None = None,
        resources: cluster.Resources | None = None,
    ) -> "ClusterOptions":
        """Check the options. The scheduler defaults to the caller's client, and then to Dask's configuration."""
        import dask.config

        if workers is None:
            scheduler = scheduler or cluster.callers_client() or dask.config.get("scheduler-address", None)
        elif scheduler is None:
            workers = check_count(workers, "--workers", 1, MOST_WORKERS)
        else:
            raise VascdaskError("--workers starts workers on this machine, so it cannot go with --scheduler")
        served = Dashboard.of(dashboard)
        if scheduler and served and dashboard is not True:
            raise VascdaskError("a scheduler that is already running keeps its own dashboard address")
        if served and not scheduler:
            served.check()
        return cls(workers, scheduler, served, resources or {})

    def where(self, is_small: bool) -> str:
        """Small work runs on threads, unless an option asks for what only worker processes give."""
        if self.scheduler:
            return CLUSTER
        return THREADS if is_small and not (self.workers or self.dashboard) else PROCESSES

    @contextmanager
    def connect(self) -> Iterator[cluster.Workers]:
        """Use the cluster of `scheduler`."""
        with cluster.on_scheduler(self.scheduler) as workers:
            if self.dashboard and workers.client:
                log_link(workers.client.dashboard_link)
            yield workers

    @contextmanager
    def start(self, where: str, count: int, preload: cluster.Preload) -> Iterator[cluster.Workers]:
        """Start `count` threads or worker processes on this machine."""
        with (
            cluster.in_this_process(count)
            if where == THREADS
            else cluster.on_this_machine(count, preload=preload, dashboard=self.dashboard, resources=self.resources)
        ) as workers:
            yield workers


def check_count(value: Any, option: str, least: int, most: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise VascdaskError(f"{option} must be a whole number from {least} to {most}, not {value}")
    return int(value)
