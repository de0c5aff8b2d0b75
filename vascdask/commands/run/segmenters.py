"""Open the mask, network or function that a run is given, and check it along with the image."""

from typing import Any

from vascdask.commands.run.settings_file import Options
from vascdask.engine.checkpoints import as_json
from vascdask.errors import VascdaskError
from vascdask.pipeline.trace import Request
from vascdask.pipeline.user_segmenters.function import UserFunction
from vascdask.pipeline.user_segmenters.interface import UserSegmenter
from vascdask.pipeline.user_segmenters.mask import GivenMask
from vascdask.pipeline.user_segmenters.mask_checks import check_mask
from vascdask.pipeline.user_segmenters.onnx_model import OnnxModel
from vascdask.settings import Settings
from vascdask.volumes import Source
from vascdask.volumes.input_checks import check_input


def open_user_segmenter(options: Options, image: Source, settings: Settings, scheduler: Any) -> UserSegmenter | None:
    match settings.segmenter:
        case "mask":
            is_sized = options.get("voxel_size") is not None
            return GivenMask.open(options["mask"], options.get("mask_channel"), image, settings, is_sized)
        case "model":
            return OnnxModel.open(options["model"], image, settings)
        case "function":
            return UserFunction.open(options["segmenter"], image, settings, scheduler)
    return None


def check_inputs(request: Request) -> None:
    """Refuse, from a sample, an image or a mask that is not what the options say."""
    check_input(request.source, request.settings)
    if isinstance(request.segmenter, GivenMask):
        check_mask(request.segmenter, request.source, request.settings)


def check_unchanged(request: Request) -> None:
    """Refuse a result of files that were still being written."""
    sources = {"input": request.source}
    if isinstance(request.segmenter, GivenMask):
        sources["segmenter"] = request.segmenter.source
    for key, source in sources.items():
        if source.files and as_json(source.identity()) != request.record[key]:
            raise VascdaskError(f"{source.name} changed during the run; repeat the command once it is complete")
