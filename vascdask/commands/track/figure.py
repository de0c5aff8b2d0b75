"""The figure of `track`: the states at each time, where vessels were lost and gained, and the radii."""

from typing import Any

import numpy as np
import pandas as pd

from vascdask.commands.track.states import STATES
from vascdask.methods.registration.networks import evenly_spaced_rows
from vascdask.reporting.figures import COLOURS, draw_figure

STATE_COLOURS = dict(zip(STATES, (COLOURS[0], COLOURS[5], COLOURS[1], "0.75"), strict=True))
FATE_COLOURS = {"never absent": "0.75", "lost": COLOURS[1], "gained": COLOURS[2], "absent for a time": COLOURS[3]}
MOST_DOTS, MOST_LINES = 5000, 300


def plot_tracks(tracks: pd.DataFrame, times: int) -> dict[str, bytes]:
    """`tracks` is in order of vessel, and then of time."""
    states, files = tracks.state.cat.codes.to_numpy().reshape(-1, times), dict[str, bytes]()
    with draw_figure(files, "tracks", (12, 4.4)) as figure:
        counts, places, radii = figure.subplots(1, 3)
        _plot_counts(counts, states)
        _plot_fates(places, states, tracks[["x_um", "y_um"]].iloc[::times].to_numpy())
        _plot_radii(radii, tracks.mean_radius_um.to_numpy().reshape(-1, times))
        for axes in (counts, radii):
            axes.set(xlabel="Time point", xticks=range(0, times, times // 12 + 1))
        for axes in (counts, places, radii):
            axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return files


def _plot_counts(axes: Any, states: np.ndarray) -> None:
    below = np.zeros(states.shape[1])
    for code, (state, colour) in enumerate(STATE_COLOURS.items()):
        axes.bar(range(len(below)), counts := (states == code).sum(0), bottom=below, color=colour, label=state)
        below = below + counts
    axes.set_ylabel("Vessels")


def _plot_fates(axes: Any, states: np.ndarray, middles: np.ndarray) -> None:
    """A vessel is lost if it is absent when last known, and gained if it is absent only before it is first seen."""
    is_absent, is_there = states == STATES.index("absent"), states <= STATES.index("untraced")
    was_there, will_be_there = np.maximum.accumulate(is_there, 1), np.maximum.accumulate(is_there[:, ::-1], 1)[:, ::-1]
    conditions = [~is_absent.any(1), (is_absent & ~will_be_there).any(1), ~(is_absent & was_there).any(1)]
    fates = np.select(conditions, [0, 1, 2], 3)
    for code, (fate, colour) in enumerate(FATE_COLOURS.items()):
        own = middles[fates == code]
        shown = own[evenly_spaced_rows(len(own), MOST_DOTS)]
        axes.scatter(*shown.T, 30 if code else 8, colour, linewidths=0, label=f"{fate} ({len(own):,})")
    axes.set(xlabel="x (µm)", ylabel="y (µm)", aspect="equal")
    axes.invert_yaxis()


def _plot_radii(axes: Any, radii: np.ndarray) -> None:
    radii = radii[radii[:, 0] > 0]
    percent = pd.DataFrame(100 * (radii / radii[:, :1] - 1))
    lines = axes.plot(percent.iloc[evenly_spaced_rows(len(percent), MOST_LINES)].T.values, color="0.6", lw=0.4)
    for line in lines[:1]:
        line.set_label("one vessel")
    axes.plot(percent.median().to_numpy(), "o-", color=COLOURS[0], label="median")
    axes.set_ylabel("Change in radius since the first time (%)")
