"""The order of the pages in a ScanImage TIFF, from version 3 on.

Channels alternate from page to page. Then come the frames of a slice, the slices of a volume, any frames taken
while the focus flew back, and the next volume. Both the frames of a slice and the volumes count as times.
"""

import math
import re

import numpy as np
from tifffile import TiffPage

from vascdask.errors import VascdaskError

AXES = "TZCYX"
_SETTING = re.compile(r"^\s*(?:state|(?:scanimage\.)?SI\w*)\.([\w.]+) *= *(.*)", re.MULTILINE)
_CHANNEL_LISTS = ("hChannels.channelSave", "channelsSave")  # from version 2015 on, and in 4 and 5


class Header:
    """ScanImage's settings, by their names less the prefix that tells its version."""

    def __init__(self, page: TiffPage) -> None:
        self._settings = dict(_SETTING.findall(f"{page.description}\n{page.software}".replace("\r", "\n")))

    @property
    def channels(self) -> list[str]:
        """The labels of the saved channels. There are none if ScanImage did not write the file."""
        listed = next((self._settings[name] for name in _CHANNEL_LISTS if name in self._settings), "")
        numbers = re.findall(r"\d+", listed) or [
            str(number)
            for number in range(1, 5)
            if self._number(f"acq.savingChannel{number}") and self._number(f"acq.acquiringChannel{number}", default=1)
        ]
        return [f"Channel {number}" for number in numbers]

    def arrange(self, name: str, pages: np.ndarray) -> np.ndarray:
        """Give a value for each page the axes time, z and channel. A volume that was stopped early is shorter."""
        channels, slices = len(self.channels), self._slices
        if slices == 1:
            return pages[: len(pages) // channels * channels].reshape(-1, 1, channels)
        frames = self._frames_per_slice
        volume, flyback = slices * frames * channels, self._flyback_frames * channels
        if len(pages) < volume:
            # A program that keeps one channel or averages the frames may also keep the header.
            is_reduced = volume in (len(pages) * channels, len(pages) * frames, len(pages) * channels * frames)
            if is_reduced or len(pages) % (frames * channels):
                raise VascdaskError(
                    f"{name} has {len(pages)} pages, but its ScanImage header says {slices} slices × {frames} frames × "
                    f"{channels} channels; if another program changed it, save it again without that header"
                )
            slices, volume = len(pages) // (frames * channels), len(pages)
        starts = np.arange(0, len(pages) - volume + 1, volume + flyback)
        volumes = pages[starts[:, None] + np.arange(volume)].reshape(-1, slices, frames, channels)
        return volumes.swapaxes(1, 2).reshape(-1, slices, channels)

    @property
    def _slices(self) -> int:
        if not self._number("hStackManager.enable", default=1):
            return 1
        names = ("hStackManager.actualNumSlices", "hStackManager.slicesPerAcq", "hStackManager.numSlices")
        return max(self._number(*names, "stackNumSlices", "acq.numberOfZSlices"), 1)

    @property
    def _frames_per_slice(self) -> int:
        """As saved, which is after any averaging."""
        if self._number("hFastZ.enable", "fastZEnable") and "hStackManager.actualNumSlices" not in self._settings:
            return 1  # until 2019, a fast stack had one frame a slice, whatever the setting
        taken = self._number("hStackManager.framesPerSlice", "acqNumFrames", "acq.numberOfFrames")
        names = ("hScan2D.logAverageFactor", "acqNumAveragedFramesSaved", "acqNumAveragedFrames")
        all_or_none = taken if self._number("acq.averaging") else 1  # before version 3.7
        return max(taken // max(self._number(*names, "acq.numAvgFramesSave", default=all_or_none), 1), 1)

    @property
    def _flyback_frames(self) -> int:
        if with_flyback := self._number("hStackManager.numFramesPerVolumeWithFlyback"):
            return with_flyback - self._number("hStackManager.numFramesPerVolume", default=with_flyback)
        is_fast = self._number("hFastZ.enable", "fastZEnable")
        if is_fast and self._number("hFastZ.discardFlybackFrames", "fastZDiscardFlybackFrames"):
            return self._number("hFastZ.numDiscardFlybackFrames", "fastZNumDiscardFrames")
        return 0

    def _number(self, *synonyms: str, default: int = 0) -> int:
        """The first of these settings that is a finite number or a truth value."""
        for name in synonyms:
            text = self._settings.get(name, "").strip().replace("true", "1").replace("false", "0")
            if re.fullmatch(r"[\d.]+(e\+?\d+)?", text):
                return math.floor(float(text))
        return default
