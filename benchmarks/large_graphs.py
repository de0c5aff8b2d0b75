"""The processor time and peak memory of the commands of a study, on one large graph. docs/timings.md has the method.

    python benchmarks/large_graphs.py 5000000 --folder KEPT [--jobs register track] [--points 25]

It forks, so it needs Linux.
"""

import argparse
from functools import partial

import command_inputs
import numpy as np
import pandas as pd
from commands import command, time_forked
from scipy.spatial.transform import Rotation

from vascdask.core.sheets import write_sheet
from vascdask.core.storage import StorePath
from vascdask.graph.tables import POSITION, parts_of, read_table, write_table
from vascdask.results.table_parts import read_part

TRUNK_PERIOD, TRUNK_WIDENING = 8, 3.0  # every so many columns of the lattice, vessels are so many times as wide
SAMPLING_SECONDS = 2.0  # of the memory of all processes together; the peak of the largest one is exact
MARKS = 400  # cuts, and seeds
MISSED_SHARE = 0.03  # of the segments, in the second scan
TURN_DEGREES, SHIFT_UM = (5, -3, 20), (40, -25, 60)
WARP = 0.005  # of the graph's width
POSITION_ERROR_UM, RADIUS_ERROR = 0.5, 0.03


def make_inputs(folder, segments, points):
    """A bed, a second scan of it, a file of edits and one of seeds."""
    edge, rng = command_inputs.lattice_edge(segments), np.random.default_rng(0)
    command_inputs.write_lattice(folder / "first", edge, points)
    marks = [_revise_part(folder, name, edge, rng) for name in parts_of(folder / "first", "points")]
    marks = pd.concat(marks).sample(frac=1, random_state=0)[:MARKS]
    write_sheet(marks.assign(action="cut"), folder / "edits.csv")
    write_sheet(marks.assign(kind=np.resize(["artery", "vein"], len(marks))), folder / "seeds.csv")
    nodes = read_table(folder / "first", "nodes")
    write_table(_scan_again(nodes, edge), folder / "second/nodes.parquet")


def _revise_part(folder, name, edge, rng):
    """Widen some vessels of one part of the bed, and write it again as a second scan. Returns places on those."""
    segments, points = (read_part(folder / f"first/{table}.parquet/{name}") for table in ("segments", "points"))
    each = len(points) // len(segments) if len(segments) else 1
    rows = points[["y_um", "x_um"]].to_numpy()[each // 2 :: each] // command_inputs.PITCH_UM
    is_wide = (rows[:, 0] % TRUNK_PERIOD == 0) & (rows[:, 1] % TRUNK_PERIOD < 2)
    points["radius_um"] *= np.where(is_wide, TRUNK_WIDENING, 1).repeat(each)
    segments["mean_radius_um"] *= np.where(is_wide, TRUNK_WIDENING, 1)
    for table, rows in (("segments", segments), ("points", points)):
        write_table(rows, folder / f"first/{table}.parquet/{name}")

    is_kept, error = rng.random(len(segments)) > MISSED_SHARE, rng.lognormal(0, RADIUS_ERROR, len(segments))
    again = _scan_again(points, edge).assign(radius_um=points.radius_um * error.repeat(each))
    write_table(again[is_kept.repeat(each)], folder / f"second/points.parquet/{name}")
    write_table(segments.loc[is_kept, ["segment_id", "source", "target"]], folder / f"second/segments.parquet/{name}")
    return points[POSITION][each // 2 :: each][is_wide]


def _scan_again(table, edge):
    """Turned, shifted, warped and jittered. The jitter depends on the place alone, so segments still end at nodes."""
    places, width = table[POSITION].to_numpy(), edge * command_inputs.PITCH_UM
    warp = WARP * width * np.sin(2 * np.pi * np.roll(places, 1, axis=1) / width)
    jitter = POSITION_ERROR_UM * np.sqrt(2) * np.sin(1e3 * places)
    moved = Rotation.from_euler("zyx", TURN_DEGREES, degrees=True).apply(places + warp + jitter) + SHIFT_UM
    return table.assign(**dict(zip(POSITION, moved.T, strict=True)))


def jobs(folder):
    """By command, its arguments and options."""
    first, second = folder / "first", folder / "second"
    return {
        "edit": ([first], {"edits": folder / "edits.csv", "shortest_spur": 60, "shortest_piece": 200}),
        "classify": ([first], {"seeds": folder / "seeds.csv"}),
        "measure": ([folder / "classify"], {"surface_z": 0}),
        "register": ([first, second], {}),
        "track": ([first, second], {}),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("segments", type=int)
    parser.add_argument("--folder", required=True, help="keep the inputs here, and reuse them")
    parser.add_argument("--points", type=int, default=8, help="in each segment")
    parser.add_argument("--jobs", nargs="*", help="by default all; `measure` reads what `classify` wrote")
    chosen = parser.parse_args()
    home = StorePath.of(chosen.folder) / f"{chosen.segments}-{chosen.points}"
    if not (home / "second/nodes.parquet").is_file():
        time_forked(partial(make_inputs, home, chosen.segments, chosen.points))
    for name, (arguments, options) in jobs(home).items():
        if chosen.jobs is None or name in chosen.jobs:
            (home / name).delete()
            figures = time_forked(
                partial(command, name, arguments, options | {"output": home / name}), None, SAMPLING_SECONDS
            )
            print(name, "{:.0f} s, {:.0f} s of processor time, {:.0f} MiB".format(*figures) if figures else "failed")
