"""Windows' rules for paths are those of `ntpath`, which runs anywhere."""

import ntpath

import pytest

import vascdask
from vascdask.core import paths
from vascdask.core.storage import StorePath
from vascdask.results.guard import OutputFolder
from vascdask.results.layouts import MEASURES


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(paths, "native", ntpath)
    monkeypatch.setattr(paths, "IGNORES_CASE", True)


@pytest.mark.parametrize(
    "typed", [r"D:\lab\brain.zarr", "D:/lab/brain.zarr/", "D://lab/brain.zarr", "file:///D:/lab/brain.zarr"]
)
def test_a_windows_path_has_a_name_and_parents(windows, typed):
    place = StorePath.of(typed)
    assert (place.name, str(place.parent), str(place.parent.parent.parent)) == ("brain.zarr", "D:/lab", "D:/")
    assert place.parent.parent / "lab" / "brain.zarr" == place and place.path


def test_a_share_is_a_path(windows):
    place = StorePath.of(r"\\server\share\brain.tif")
    assert place.name == "brain.tif" and place.parent / place.name == place and place.path


def test_one_folder_is_within_another_however_they_are_spelled(windows):
    assert StorePath.of(r"D:\Lab\Result\mask.zarr").is_within(StorePath.of("d:/lab/result"))
    assert not StorePath.of(r"D:\lab\result2").is_within(StorePath.of(r"D:\lab\result"))
    assert not StorePath.of("s3://lab/Result/a").is_within(StorePath.of("s3://lab/result"))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        (r"..\atlas\labels.tif", "D:/lab/atlas/labels.tif"),
        (r"E:\labels.tif", "E:/labels.tif"),
        (r"\\server\share\labels.tif", "//server/share/labels.tif"),
        ("s3://lab/labels.tif", "s3://lab/labels.tif"),
    ],
)
def test_a_path_in_a_file_starts_at_its_folder_unless_it_is_absolute(windows, typed, meant):
    assert str(StorePath.of(r"D:\lab\inbox").locate(typed)) == meant


def test_where_case_is_ignored_an_output_in_another_case_cannot_replace_its_input(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "IGNORES_CASE", True)
    (tmp_path / "Mask.zarr").mkdir()
    guard = OutputFolder(StorePath.of(tmp_path / "mask.zarr"), MEASURES, [StorePath.of(tmp_path / "Mask.zarr")])
    with pytest.raises(vascdask.VascdaskError, match="overlap"):
        guard.check()
