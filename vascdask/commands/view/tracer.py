"""Run a trial in another process, so that the window stays alive."""

import sys
from collections.abc import Callable
from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np
from qtpy.QtCore import QCoreApplication, QProcess, QProcessEnvironment

from vascdask.commands.view.drawing import Drawing
from vascdask.commands.view.nearby import StoredGraph
from vascdask.commands.view.trials import PROGRAM, Trial
from vascdask.errors import VascdaskError
from vascdask.results.result import open_result
from vascdask.volumes.rasters import Frame

EVERYWHERE = np.outer([-np.inf, np.inf], np.ones(3))


class Tracer:
    """It traces into a temporary folder, and hands the centrelines to `show`, in µm in this `frame`."""

    def __init__(self, frame: Frame, show: Callable[[Drawing, str], None], say: Callable[[str], None]) -> None:
        self._frame, self._show, self._say, self._process = frame, show, say, QProcess()
        environment = QProcessEnvironment.systemEnvironment()
        environment.remove("DASK_SCHEDULER_ADDRESS")  # a cluster could not reach the folder
        self._process.setProcessEnvironment(environment)
        self._process.finished.connect(self._finish)
        self._running: tuple[Trial, TemporaryDirectory] | None = None
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.stop)

    def start(self, trial: Trial) -> None:
        if self._running:
            raise VascdaskError("a trial is still being traced")
        self._running = trial, (folder := TemporaryDirectory(prefix="vascdask-trial-"))
        self._process.start(sys.executable, ["-P", "-c", PROGRAM, *trial.arguments, "--quiet", "-o", folder.name])
        self._say(f"Tracing {trial.box}...\n{trial.command}")

    def stop(self) -> None:
        """For good, and with no message, as the panel may be gone."""
        self._process.blockSignals(True)
        self._process.kill()
        self._process.waitForFinished()
        if self._running:
            self._running[1].cleanup()

    def _finish(self, *_: object) -> None:
        assert self._running
        (trial, folder), self._running = self._running, None
        with folder:
            try:
                self._read(trial, folder.name)
            except VascdaskError:
                lines = bytes(self._process.readAllStandardError().data()).decode(errors="replace").splitlines()
                self._say(f"The trial failed. {lines[-1] if lines else ''}\n{trial.command}")

    def _read(self, trial: Trial, folder: str) -> None:
        result, frame = open_result(folder), self._frame
        traced = StoredGraph(result.folder).touching(EVERYWHERE)
        # A copy of the image may state another origin than the one that the result has.
        shift = frame.origin + trial.box.start * frame.voxel_size - result.summary["settings"]["origin"]
        self._show(Drawing.of(replace(traced, points=traced.points + np.append(shift, 0)), EVERYWHERE), trial.command)
        totals = result.summary["totals"]
        self._say(f"Trial: {totals['segments']:,} segments, {totals['length_um'] / 1000:,.3f} mm.\n{trial.command}")
