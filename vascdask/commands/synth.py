"""`vascdask synth`: a phantom and its true graph, written to a folder."""

from collections.abc import Sequence

from vascdask.core.failures import explain_failure
from vascdask.core.storage import Location, StorePath
from vascdask.evaluation.phantoms import Phantom, make_phantom
from vascdask.results.guard import OutputFolder
from vascdask.results.layouts import PHANTOM, PHANTOM_IMAGE_NAME, PHANTOM_TRUTH_NAME
from vascdask.settings import PHANTOM_KIND, PHANTOM_SEED, PHANTOM_SHAPE
from vascdask.volumes.ome import write_ome_zarr


def synth(
    output: Location | StorePath,
    *,
    kind: str = PHANTOM_KIND,
    shape: Sequence[int] = PHANTOM_SHAPE,
    voxel_size: Sequence[float] | None = None,
    seed: int = PHANTOM_SEED,
    snr_db: float | None = None,
    artefacts: Sequence[str] = (),
) -> Phantom:
    """Make a phantom: an image whose vessel graph is known.

    docs/phantoms.md lists the kinds and the artefacts.

    Parameters
    ----------
    output : path or URL
        A new or empty folder for `image.ome.zarr` and the tables `truth/`.
    kind : str
        What is imitated, such as "lightsheet", "twophoton" or "mask".
    shape : three ints
        The number of voxels along z, y and x.
    voxel_size : three floats, optional
        The z, y, x size of a voxel in micrometres. By default it is the kind's own.
    seed : int
        The same seed and options give the same phantom.
    snr_db : float, optional
        The peak signal-to-noise ratio in decibels. By default it is the kind's own.
    artefacts : list of str, optional
        Flaws to add, such as "stripes".

    Returns
    -------
    Phantom
        Its `image`, `voxel_size`, true `mask` and true graph `truth`.
    """
    destination = OutputFolder(StorePath.of(output), PHANTOM)
    destination.check()
    noise = {} if snr_db is None else {"snr_db": snr_db}
    phantom = make_phantom(kind, shape, voxel_size, seed, artefacts=artefacts, **noise)
    with destination.replace() as staging, explain_failure(f"cannot write {destination.folder}"):
        write_ome_zarr(staging / PHANTOM_IMAGE_NAME, phantom.image, phantom.voxel_size)
        phantom.truth.write(staging / PHANTOM_TRUTH_NAME)
    return phantom
