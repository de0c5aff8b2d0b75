"""Trace real pairs and register them.

    python benchmarks/registration_real.py DATA WORK [twophoton] [willis] [brava]

DATA holds images/twophoton_{before,after}.tif, masks/willis_{ct,mr}.nii.gz and graphs/*.swc. Results are kept in WORK.
"""

import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import tifffile
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import vascdask
from vascdask.commands.register.outputs import move_graph
from vascdask.graph.tables import POSITION
from vascdask.methods.registration.transforms import Transform
from vascdask.results.loading import load_graph

TWOPHOTON_UM, TWOPHOTON_SHIFT = np.array([5, 0.994, 0.994]), np.array([0, 5, 4])  # voxels, from after to before
WILLIS_UM = {"ct": None, "mr": (600, 297, 297)}


def twophoton(data, work):
    before, after = (data / f"images/twophoton_{name}.tif" for name in ("before", "after"))
    turned = np.ascontiguousarray(np.rot90(tifffile.imread(after), axes=(1, 2)))
    fixed = vascdask.run(before, work / "before", voxel_size=TWOPHOTON_UM)
    gained = []
    for name, image in (("after", after), ("turned", turned)):
        moving = vascdask.run(image, work / name, voxel_size=TWOPHOTON_UM)
        found = vascdask.register(fixed, moving, work / f"{name}-matched", moving_image=image, overwrite=True)
        points = moving.points[POSITION].to_numpy()
        z, y, x = (points / TWOPHOTON_UM).T
        voxels = np.column_stack([z, x, turned.shape[1] - 1 - y] if name == "turned" else [z, y, x])
        shifts = found.transform(points) / TWOPHOTON_UM - voxels
        errors = np.linalg.norm(shifts - TWOPHOTON_SHIFT, axis=1)
        print(f"twophoton, {name}: mean shift {shifts.mean(0).round(2)} voxels; from the known one, median", end=" ")
        print(f"{np.median(errors):.2f}, 95% {np.quantile(errors, 0.95):.2f}; {found.summary['changes']}")
        new = found.changes.query("change == 'gained'").moving_id
        gained.append([found.moved.points[POSITION][found.moved.points.segment_id == one] for one in new])
    for ours, theirs in (gained, gained[::-1]):
        again = [(KDTree(np.vstack(theirs)).query(path)[0] < TWOPHOTON_UM[0]).mean() > 1 / 3 for path in ours]
        print(f"twophoton: {sum(again)} of {len(again)} gained vessels are gained in the other tracing too")


def willis(data, work):
    results, labels = [], []
    for name, size in WILLIS_UM.items():
        path = data / f"masks/willis_{name}.nii.gz"
        result = vascdask.run(path, work / name, voxel_size=size, segmented=True)
        volume = vascdask.open_volume(path, size)
        nearest = volume.values[tuple(distance_transform_edt(volume.values == 0, return_indices=True)[1])]
        settings, points = result.summary["settings"], result.points
        voxels = ((points[POSITION].to_numpy() - settings["origin"]) / settings["voxel-size"]).round().astype(int)
        along = points.assign(label=nearest[tuple(np.clip(voxels, 0, np.subtract(nearest.shape, 1)).T)])
        labels.append(along.groupby("segment_id").label.agg(lambda values: values.mode()[0]))
        results.append(result)
    matches = vascdask.register(*results, work / "willis-matched", overwrite=True).segment_matches
    mine, theirs = labels[0][matches.fixed_id].to_numpy(), labels[1][matches.moving_id].to_numpy()
    print(f"willis: {(mine == theirs).sum()} of {len(matches)} matches have the same commonest label;", end=" ")
    others = np.column_stack([mine, theirs])[mine != theirs].tolist()
    print(f"{matches.fixed_id.nunique()} of {len(labels[0])} CT segments matched; the others' labels are {others}")


def brava(data, work):
    """All subjects lay alike in the scanner, so the right answer undoes the random turn, give or take a nod."""
    rng, angles = np.random.default_rng(0), []
    for fixed, moving in combinations([load_graph(f"{path}:mm") for path in sorted(data.glob("graphs/*.swc"))], 2):
        turn = Rotation.random(rng=rng).as_matrix()
        try:
            found = vascdask.register(fixed, move_graph(moving, Transform(turn)))
        except vascdask.VascdaskError as error:
            print("brava:", error)
            continue
        angles.append(np.degrees(Rotation.from_matrix(found.transform.matrix @ turn).magnitude()))
        print(f"brava: {angles[-1]:.0f}° off, strength {found.summary['alignment']['strength']:.0f}, {found}")
    print(f"brava: {len(angles)} pairs aligned, at most {max(angles):.0f}° from the scanner's frame")


if __name__ == "__main__":
    for suite in (twophoton, willis, brava):
        if suite.__name__ in sys.argv[3:] or len(sys.argv) == 3:
            suite(Path(sys.argv[1]), Path(sys.argv[2]))
