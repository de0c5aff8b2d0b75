import numpy as np
import pytest
import tifffile

from vascdask.volumes import open_source

# Each describes 6 slices of 2 channels. The numbers are the saved frames of a slice, the volumes and the flybacks.
THREE = "state.acq.: savingChannel1=1 savingChannel2=0 savingChannel3=1 numberOfZSlices=6 "
FOUR = "scanimage.SI4.: channelsSave=[1;3] stackNumSlices=6 "
RECENT = "SI.: hChannels.channelSave=[1;3] hStackManager.numSlices=6 "
FAST = "hFastZ.enable=true hFastZ.discardFlybackFrames=true hFastZ.numDiscardFlybackFrames=2 "
HEADERS = [
    (THREE + "numberOfFrames=1 savingChannel4=1 acquiringChannel4=0", 1, 1, 0),
    (THREE + "numberOfFrames=4 averaging=1", 1, 1, 0),
    (THREE + "numberOfFrames=4 averaging=1 numAvgFramesSave=2", 2, 1, 0),
    (FOUR + "acqNumFrames=6 acqNumAveragedFrames=2", 3, 1, 0),
    (FOUR + "acqNumFrames=50 fastZEnable=true fastZDiscardFlybackFrames=true fastZNumDiscardFrames=1", 1, 3, 1),
    (RECENT + "hStackManager.framesPerSlice=3 hScan2D.logAverageFactor=3 hFastZ.enable=false", 1, 1, 0),
    (RECENT + "hStackManager.framesPerSlice=2 hScan2D.logAverageFactor=1", 2, 1, 0),
    (RECENT + FAST + "hStackManager.framesPerSlice=Inf", 1, 4, 2),
    (
        RECENT + "hStackManager.numSlices=99 hStackManager.actualNumSlices=6 hStackManager.framesPerSlice=2 "
        "hFastZ.enable=true hStackManager.numFramesPerVolume=12 hStackManager.numFramesPerVolumeWithFlyback=13",
        *(2, 2, 1),
    ),
]


def save(path, pages, header):
    prefix, _, settings = header.partition(": ")
    text = "\r".join(prefix + setting for setting in settings.split())
    where = {"software": text.replace("\r", "\n").replace("=", " = ")} if prefix == "SI." else {"description": text}
    with tifffile.TiffWriter(path, bigtiff=prefix == "SI.") as file:
        for page in pages:
            file.write(page, metadata=None, **where)
    return path


@pytest.mark.parametrize(("header", "frames", "volumes", "flyback"), HEADERS)
def test_channels_frames_and_volumes_are_told_apart(tmp_path, voxels, reads, refused, header, frames, volumes, flyback):
    pages = []
    for volume in range(volumes):
        pages += [plane + 10 * (volume * frames + f) + c for plane in voxels for f in range(frames) for c in (0, 1)]
        pages += [np.zeros_like(voxels[0])] * 2 * flyback
    path, last = save(tmp_path / "a.tif", pages, header), frames * volumes - 1
    refused(r"--channel: 0 \(Channel 1\), 1 \(Channel 3\)", open_source, path)
    refused(f"no time {last + 1}", open_source, path, channel=1, time=last + 1)
    reads(path, voxels + 10 * last + 1, channel=1, time=last)


@pytest.mark.parametrize(
    "header", [THREE + "numberOfZSlices=1 numberOfFrames=3", RECENT + "hStackManager.enable=false"]
)
def test_a_time_series_is_no_volume(tmp_path, voxels, refused, header):
    refused("2-D.* time axis", open_source, save(tmp_path / "a.tif", voxels, header), (1, 1, 1))


def test_fewer_pages_than_the_header_says(tmp_path, voxels, reads, refused):
    pages = np.repeat(voxels, 2, axis=0)
    reads(save(tmp_path / "stopped.tif", pages[:10], THREE), voxels[:5], channel=0)
    for count in (6, 9):  # as if one channel had been kept, and half a slice
        path = save(tmp_path / "a.tif", pages[:count], THREE)
        refused(f"has {count} pages, but its ScanImage header says 6 slices", open_source, path, channel=0)
