import flask
import numpy as np
import pytest
import zarr

from tests.services import LOOPBACK, serving
from vascdask.volumes import open_source


@pytest.fixture
def site(tmp_path):
    """Serves `tmp_path`. It answers `site.missing` for a file that is not there, and 403 for names in `site.denied`."""
    site = flask.Flask("site", static_folder=tmp_path, static_url_path="")
    site.missing, site.denied = 404, ()
    site.register_error_handler(404, lambda _: ("", site.missing))
    site.before_request(lambda: ("", 403) if flask.request.path.endswith(site.denied) else None)
    with serving(site) as port:
        site.url = f"http://{LOOPBACK}:{port}"
        yield site


def write_bioformats2raw(path, images, zarr_format=2):
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    levels = [{"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [2, 1, 1]}]}]
    root = zarr.create_group(path, zarr_format=zarr_format, attributes={"bioformats2raw.layout": 3})
    for number, voxels in enumerate(images):
        image = root.create_group(str(number), attributes={"multiscales": [{"axes": axes, "datasets": levels}]})
        image.create_array("0", data=voxels, chunks=(3, 10, 14))


@pytest.mark.parametrize(("missing", "zarr_format"), [(404, 2), (403, 2), (403, 3)])
def test_a_bioformats2raw_folder_with_unstored_chunks(tmp_path, site, voxels, refused, missing, zarr_format):
    voxels[3:], site.missing = 0, missing
    write_bioformats2raw(tmp_path / "a.zarr", [voxels + 1, voxels], zarr_format)
    refused("2 series", open_source, f"{site.url}/a.zarr")
    source = open_source(f"{site.url}/a.zarr", series=1)
    assert source.voxel_size == (2, 1, 1) and source.identity()["fingerprint"]
    np.testing.assert_array_equal(source.array[...], voxels)


def test_a_real_refusal_is_not_read_as_zeros(tmp_path, site, voxels, refused):
    write_bioformats2raw(tmp_path / "a.zarr", [voxels])
    array = open_source(f"{site.url}/a.zarr").array
    site.denied = ("1.0.0",)
    refused("credentials", array.__getitem__, ...)
    site.denied = ("",)
    refused("cannot open", array.__getitem__, ...)
    refused("forbids", open_source, f"{site.url}/a.zarr")
