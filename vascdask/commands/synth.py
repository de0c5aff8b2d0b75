"""`vascdask synth`: a phantom and its true graph, written to a folder."""

from collections.abc import Sequence

from vascdask.core.failures import explain_failure
from vascdask.core.storage import Location, StorePath
from vascdask.errors import VascdaskError
from vascdask.evaluation.phantoms import Phantom, make_phantom
from vascdask.settings import PHANTOM_KIND, PHANTOM_SEED, PHANTOM_SHAPE
from vascdask.volumes.ome import write_ome_zarr

IMAGE = "image.ome.zarr"
TRUTH = "truth"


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
    """Write `image.ome.zarr` and the tables `truth/` to a new or empty folder. None means the kind's own value."""
    folder = StorePath.of(output)
    if folder.is_file() or folder.names():
        raise VascdaskError(f"{folder} is not an empty folder; name a new or empty one")
    noise = {} if snr_db is None else {"snr_db": snr_db}
    phantom = make_phantom(kind, shape, voxel_size, seed, artefacts=artefacts, **noise)
    write_ome_zarr(folder / IMAGE, phantom.image, phantom.voxel_size)
    with explain_failure(f"cannot write {folder / TRUTH}"):
        phantom.truth.write(folder / TRUTH)
    return phantom
