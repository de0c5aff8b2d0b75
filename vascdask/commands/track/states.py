"""The state of each vessel at each time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from vascdask.commands.track.series import Scan
from vascdask.methods.registration.tracking import Catalogue, mean_by
from vascdask.methods.registration.visibility import call_absences, measure_visibility

STATES = ("present", "untraced", "absent", "unknown")


def find_states(catalogue: Catalogue, scans: Sequence[Scan], false_discovery_rate: float) -> np.ndarray:
    """Indices of `STATES`, with a row for each time and a column for each vessel."""
    is_traced, states = np.array([scan.is_traced for scan in scans]), []
    for time, scan in enumerate(scans):
        calls = call_absences(_look_in_image(catalogue, scans, time), false_discovery_rate)
        is_absent, is_seen = (
            np.isin(np.arange(len(catalogue)), calls.index[calls[name]]) for name in ("is_absent", "is_untraced")
        )
        is_missed = scan.is_judged & is_traced[:time].any(0) & is_traced[time + 1 :].any(0)
        conditions = {"present": scan.is_traced, "absent": is_absent, "untraced": is_seen | is_missed}
        states.append(np.select([*conditions.values()], [*map(STATES.index, conditions)], STATES.index("unknown")))
    return np.array(states, np.int8)


def _look_in_image(catalogue: Catalogue, scans: Sequence[Scan], time: int) -> pd.DataFrame:
    """The visibility of each vessel that a graph lacks, against the image in which it was first traced."""
    scan, lines, tables = scans[time], catalogue.lines, []
    is_wanted = ~scan.is_traced & scan.is_judged & (mean_by(lines.segment, scan.is_missing, len(catalogue)) > 0)
    for first_time, source in enumerate(scans):
        wanted = is_wanted & (catalogue.first_time == first_time) & source.is_traced
        if wanted.any() and scan.volume.read_levels and source.volume.read_levels:
            missing = lines[wanted[lines.segment] & scan.is_missing]
            matched, tolerance = lines[(scan.is_traced & source.is_traced)[lines.segment]], scan.tolerance
            tables.append(measure_visibility(missing, matched, source.volume, scan.volume, tolerance))
    return pd.concat(tables) if tables else pd.DataFrame(columns=["visibility", "p_value"], dtype=float)
