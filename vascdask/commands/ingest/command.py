"""`ingest`: one pass over an inbox."""

import hashlib
import json
import logging
import time
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

from vascdask.commands.ingest.inbox import Dataset, Inbox
from vascdask.commands.ingest.ledger import DONE, FAILED, INTERRUPTED, RETRYING, RUNNING, Ledger, Record, now
from vascdask.commands.ingest.overview import publish
from vascdask.commands.ingest.processing import cause_of, is_small, is_transient, process, process_alone
from vascdask.commands.run.revising import describe_revision
from vascdask.commands.run.settings_file import SEGMENTER_FILES, IngestPolicy, gather_options
from vascdask.commands.run.workflow import check_workflow, start_slurm
from vascdask.core.devices import dask_resources
from vascdask.core.lease import Busy
from vascdask.core.storage import Location, StorePath
from vascdask.engine import cluster
from vascdask.engine.options import ClusterOptions
from vascdask.engine.window import TaskWindow
from vascdask.errors import VascdaskError
from vascdask.pipeline import sizing
from vascdask.pipeline.device_check import check_device, workers_for_device
from vascdask.results.guard import check_outside
from vascdask.settings import Settings
from vascdask.volumes.source import identify_volume

PUBLISH_SECONDS = 60  # between updates of the cohort table and the index during a long pass

log = logging.getLogger("vascdask")


@dataclass
class Outcome:
    """The names of the datasets that a pass saw, by what became of them."""

    done: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    retrying: list[str] = field(default_factory=list)  # met a transient fault, and are left to the next pass
    waiting: list[str] = field(default_factory=list)  # are still being copied
    busy: list[str] = field(default_factory=list)  # are with another pass
    done_before: list[str] = field(default_factory=list)
    failed_before: list[str] = field(default_factory=list)

    def note(self, event: str, dataset: str, detail: str = "") -> None:
        getattr(self, event).append(dataset)
        if not event.endswith("before"):
            level = {FAILED: logging.ERROR, RETRYING: logging.WARNING}.get(event, logging.INFO)
            log.log(level, "%s: %s; %s", dataset, event, detail, extra={"event": event, "dataset": dataset})


def ingest(
    inbox: Location | StorePath,
    output: Location | StorePath,
    *,
    settings_file: Location | StorePath | None = None,
    settle_seconds: float | None = None,
    retry_failed: bool = False,
    reprocess: bool = False,
    workers: int | None = None,
    scheduler: Any = None,
    dashboard: bool | str | None = None,
) -> Outcome:
    """Process each new or changed dataset in a folder, in one pass.

    The datasets share one cluster. Events go to the logger "vascdask".

    Parameters
    ----------
    inbox : path or URL
        The folder in which datasets arrive, at any depth.
    output : path or URL
        The archive, which keeps a result for each version of each dataset.
    settings_file : path or URL, optional
        A TOML file of options for every dataset; see docs/ingestion.md.
    settle_seconds : float, optional
        A dataset that has changed within this time is taken to be still arriving, and is left to a later pass.
    retry_failed : bool
        Try again the datasets that failed before.
    reprocess : bool
        Also make a new version of those that were done with other settings, or by another release of vascdask.
    workers, scheduler, dashboard : optional
        Where the tasks run, as for `run`.

    Returns
    -------
    Outcome
        The names of the datasets, in lists such as `done`, `failed` and `waiting`.
    """
    folder, archive = StorePath.of(inbox), StorePath.of(output)
    check_outside(folder, archive)
    source = Inbox(folder, gather_options(settings_file, workers=workers, scheduler=scheduler, dashboard=dashboard))
    check_workflow(source.options)
    known = {
        name: value for name, value in source.options.items() if hasattr(Settings, name) or name in SEGMENTER_FILES
    }
    settings = Settings.of(known)
    if "slurm" not in source.options:  # whose jobs are not submitted until a dataset is due
        where = ClusterOptions.of(source.options.get("workers"), source.options.get("scheduler"))
        check_device(settings.device, where.scheduler, "model" in known)
    policy = IngestPolicy(**source.options.get("ingest", {}))
    if settle_seconds is not None:
        policy = replace(policy, settle_seconds=settle_seconds)
    datasets = list(source.datasets())
    return _Pass(source, Ledger.start(archive), policy, retry_failed, reprocess).over(datasets)


@dataclass
class _Pass:
    inbox: Inbox
    ledger: Ledger
    policy: IngestPolicy
    retry_failed: bool
    reprocess: bool
    outcome: Outcome = field(default_factory=Outcome)
    stack: ExitStack = field(default_factory=ExitStack)
    claims: dict[str, tuple[ExitStack, Record]] = field(default_factory=dict)
    waiting: dict[Dataset, str] = field(default_factory=dict)  # with the reason
    published: float = field(default_factory=time.monotonic)

    def over(self, datasets: list[Dataset]) -> Outcome:
        due = sorted(filter(self._is_due, datasets), key=lambda dataset: (self._is_retry(dataset), dataset.found.size))
        self.waiting |= dict.fromkeys(due, "a pass has found it, and not yet begun it")
        try:
            if due:
                self._publish()
            with self.stack:
                for dataset in due:
                    # A worker that dies takes its other tasks with it, so a second attempt has no company.
                    self._collect(until_empty=self._is_retry(dataset))
                    self._begin(dataset)
                if due:
                    self._collect(until_empty=True)
        finally:
            self._hand_back()
            self._publish()
        self.outcome.retrying += self.inbox.unreadable
        counts = {event: len(names) for event, names in vars(self.outcome).items()}
        words = ", ".join(f"{count:,} {event.replace('_', ' ')}" for event, count in counts.items() if count)
        log.info("pass ended: %s", words or "no datasets", extra={"event": "pass", "counts": counts})
        return self.outcome

    @cached_property
    def workers(self) -> cluster.Workers:
        """Started for the first dataset that needs them."""
        options = self.stack.enter_context(start_slurm(self.inbox.options))
        endless = (2**20,) * 3  # not known to be small
        count = workers_for_device(self.device, "model" in options, options.get("workers"), options.get("scheduler"))
        where = count, options.get("scheduler"), options.get("dashboard")
        workers = self.stack.enter_context(sizing.start_workers(endless, *where, dask_resources(self.device)))
        check_device(self.device, workers, "model" in options)  # or every dataset would be recorded as failed
        return workers

    @property
    def device(self) -> str:
        return self.inbox.options.get("device", Settings.device)

    @cached_property
    def window(self) -> TaskWindow[Dataset]:
        """The small datasets that are running."""
        return self.stack.enter_context(TaskWindow(self.workers, "ingest", resources=dask_resources(self.device)))

    def _is_retry(self, dataset: Dataset) -> bool:
        last = self.ledger.latest(dataset.name)
        return bool(last and last.state in (RETRYING, RUNNING))

    def _is_due(self, dataset: Dataset) -> bool:
        try:
            age = time.time() - dataset.found.changed
        except (OSError, VascdaskError) as error:
            self.inbox.passed_over(dataset.name, error)
            return False
        if self._next_record(dataset) is None:
            return False
        if self.policy.settle_seconds and age < self.policy.settle_seconds:
            self._wait(dataset, f"it changed within {self.policy.settle_seconds:g} s")
            return False
        return True

    def _next_record(self, dataset: Dataset) -> Record | None:
        """What to work on. If nothing, the reason is noted."""
        last, files = self.ledger.latest(dataset.name), dataset.found.digest
        if last and last.state == DONE:
            if last.files != files or (self.reprocess and self._is_outdated(last, dataset)):
                return Record(dataset.name, last.version + 1, files, self._settings_digest(dataset))
        elif last is None:
            return Record(dataset.name, self.ledger.first_version(dataset.name), files, self._settings_digest(dataset))
        elif (last.files, last.settings) != (files, settings := self._settings_digest(dataset)):
            return Record(dataset.name, last.version, files, settings, overwrite=True)
        elif last.state != FAILED:
            return last
        elif self.retry_failed:
            return replace(last, attempts=0, overwrite=True)
        self.outcome.note(f"{last.state}_before", dataset.name)
        return None

    def _is_outdated(self, done: Record, dataset: Dataset) -> bool:
        traced_by = done.figures.get("vascdask_version")  # which 0.1.0 did not record
        return done.settings != self._settings_digest(dataset) or traced_by != version("vascdask")

    def _settings_digest(self, dataset: Dataset) -> str:
        try:
            text = json.dumps(options := self.inbox.options_of(dataset), sort_keys=True, default=str)
            text += describe_revision(options)
            text += "".join(identify_volume(options[name]) for name in SEGMENTER_FILES if name in options)
        except (OSError, VascdaskError) as error:
            text = ascii(error)
        return "s" + hashlib.blake2b(text.encode(), digest_size=4).hexdigest()  # the letter keeps it text

    def _begin(self, dataset: Dataset) -> None:
        """Claim a dataset. A small one goes to one worker, and a large one is shared among all."""
        name, workers = dataset.name, self.workers
        with ExitStack() as claim:
            try:
                claim.enter_context(self.ledger.claim(name))
            except Busy as error:
                return self.outcome.note("busy", name, str(error))
            self.ledger.reread(name)  # another pass may have come and gone
            if (record := self._next_record(dataset)) is None:
                return None
            if dataset.has_changed():
                return self._wait(dataset, "it has changed since the pass began")
            if record.attempts >= self.policy.attempts:
                cause = record.cause or f"the pass was killed in each of {record.attempts} attempts"
                return self._record(replace(record, state=FAILED, cause=cause))
            record = replace(record, state=RUNNING, attempts=record.attempts + 1, cause="", started=now(), finished="")
            self.ledger.write(record)
            self.claims[name] = claim.pop_all(), record
        log.info("%s: started; attempt %d", name, record.attempts, extra={"event": "started", "dataset": name})
        try:
            options = self.inbox.options_of(dataset) | {"overwrite": record.overwrite, "device": self.device}
            work = dataset.place, self.ledger.archive / record.result, options
            if is_small(dataset.place, options):
                self.window.submit(dataset, process_alone, *work)
                return None
            figures = process(*work, workers)
        except Exception as error:
            return self._end(dataset, error)
        return self._end(dataset, figures)

    def _collect(self, *, until_empty: bool) -> None:
        """Record small datasets as they end, until there is room for another or none is left."""
        for dataset, result in self.window.collect(until_empty=until_empty):
            try:
                ending = result()
            except Exception as error:
                ending = error
            self._end(dataset, ending)

    def _end(self, dataset: Dataset, ending: dict[str, Any] | Exception) -> None:
        claim, record = self.claims.pop(dataset.name)
        with claim:
            if not isinstance(ending, Exception):
                self._record(replace(record, state=DONE, figures=ending))
            elif isinstance(ending, Busy) or dataset.has_changed():  # the former: a dead pass's worker is still at it
                self._interrupt(record)
                self.outcome.note("busy" if isinstance(ending, Busy) else "waiting", dataset.name, str(ending))
            else:
                again = is_transient(ending) and record.attempts < self.policy.attempts
                self._record(replace(record, state=RETRYING if again else FAILED, cause=cause_of(ending)))
        if time.monotonic() - self.published > PUBLISH_SECONDS:
            self._publish()

    def _publish(self) -> None:
        publish(self.ledger, self.waiting, self.inbox.not_read)
        self.published = time.monotonic()

    def _wait(self, dataset: Dataset, reason: str) -> None:
        self.waiting[dataset] = reason
        self.outcome.note("waiting", dataset.name, reason)

    def _record(self, record: Record) -> None:
        self.ledger.write(replace(record, finished=now()))
        self.outcome.note(record.state, record.dataset, record.cause or f"result in {record.result}")

    def _interrupt(self, record: Record) -> None:
        """It was not the dataset's fault, so the attempt does not count."""
        self.ledger.write(replace(record, state=INTERRUPTED, attempts=record.attempts - 1))

    def _hand_back(self) -> None:
        with ExitStack() as every:
            for claim, record in self.claims.values():
                every.enter_context(claim)
                every.callback(self._interrupt, record)
