"""Anyone's ONNX upscaler, run as it is. What it needs is found by experiment, once."""

import copy
import dataclasses
import json
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from srtf.config.common import SCALE_LIMIT
from srtf.config.model_spec import IMAGE_CHANNELS, ModelSpec
from srtf.model_io.importers.conventions import Findings, Ranges, find_ranges
from srtf.model_io.importers.files import cache_entry
from srtf.model_io.importers.receptive_field import with_measured_tiles
from srtf.model_io.onnx.session import open_session
from srtf.utils.errors import OutOfMemoryError, UserError

# Each input type, with the difference in a result that its rounding explains.
_TYPES = {
    "tensor(float)": (np.float32, 1e-5),
    "tensor(float16)": (np.float16, 2e-3),
    "tensor(uint8)": (np.uint8, 5e-3),
}
_MULTIPLES = (1, 2, 3, 4, 7, 8, 12, 16, 32, 48, 64, 128)
_LEAST_SIDE = 17
_LARGEST_FIXED_SIDE = 4096
_BORDER_SIDES = (112, 160)  # They suit a multiple of 16, and one of 48 inside a border of 8.


class OnnxModel:
    """Maps float32 [batch, height, width, channels] in [0, 1], whatever the file's own layout.

    It has the `ranges` and the `border` that `examine_onnx` finds, unless it `is_bare`.
    """

    takes_turns = False

    def __init__(self, path: Path, is_bare: bool = False) -> None:
        self.path = path
        findings = None if is_bare else examine_onnx(path)
        self.ranges = findings.ranges if findings else Ranges()
        self.border = findings.border if findings else 0
        try:
            session = open_session(path)
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise UserError(
                f"{path}: ONNX Runtime cannot open it, so it is damaged or too new "
                f"({_cause(error)}). Download it again, or upgrade onnxruntime."
            ) from error
        inputs = session.get_inputs()
        if [len(given.shape) for given in inputs] != [4] or inputs[0].type not in _TYPES:
            raise self.refusal(f"takes {', '.join(f'{i.type} {i.shape}' for i in inputs)[:200]}")
        self._network: Callable[[np.ndarray], np.ndarray]
        self._network = lambda batch: session.run(None, {inputs[0].name: batch})[0]
        self._type, self.rounding = _TYPES[inputs[0].type]
        shape = [size if isinstance(size, int) and size > 0 else None for size in inputs[0].shape]
        self._channels_last = shape[3] in IMAGE_CHANNELS and shape[1] not in IMAGE_CHANNELS
        batch, *self._size, channels = (shape[axis] for axis in self._axes((0, 2, 3, 1)))
        self._batch = batch or 1
        self.channels = channels or 3
        if self.channels not in IMAGE_CHANNELS or max(s or 0 for s in shape) > _LARGEST_FIXED_SIDE:
            raise self.refusal(f"takes the shape {inputs[0].shape}")

    def __call__(self, images: np.ndarray) -> np.ndarray:
        if self.ranges == Ranges():
            return np.stack([self._run(image) for image in images])
        outputs = [self._run(image) for image in self.ranges.to_network(images)]
        return self.ranges.from_network(np.stack(outputs))

    def fixed_size(self) -> tuple[int, int] | None:
        """Inside the border. If one side is fixed, so is the other."""
        height, width = self._size
        side = height or width
        if not side:
            return None
        return (height or side) - 2 * self.border, (width or side) - 2 * self.border

    def through(self, network: Callable[[np.ndarray], np.ndarray]) -> "OnnxModel":
        """With another function in place of the file's, for the same layout and type."""
        other = copy.copy(self)
        other._network = network
        other.takes_turns = getattr(network, "takes_turns", False)
        return other

    @property
    def most_pixels(self) -> int:
        """A GPU's limit for one image, or 0."""
        return getattr(self._network, "most_pixels", 0) // self._batch

    def refusal(self, fault: str) -> UserError:
        return UserError(
            f"{self.path}: this ONNX model {fault}. srtf runs those that map one grey, RGB or RGBA "
            "image to the same image, a whole number of times as large."
        )

    def _run(self, image: np.ndarray) -> np.ndarray:
        if self.border:  # The edges are repeated over what the network drops, as in waifu2x.
            image = np.pad(image, [(self.border, self.border)] * 2 + [(0, 0)], "edge")
        batch = np.stack([image] * self._batch).transpose(self._axes((0, 3, 1, 2)))
        batch = np.rint(batch.clip(0, 1) * 255) if self._type is np.uint8 else batch
        try:
            output = self._network(batch.astype(self._type, order="C"))
            output = output.transpose(self._axes((0, 2, 3, 1)))[0]
        except OutOfMemoryError:
            raise
        except Exception as error:  # As above.
            size = f"{image.shape[1]}x{image.shape[0]}"
            raise self.refusal(f"fails on an image of {size} ({_cause(error)})") from error
        return output.astype(np.float32) / (255 if output.dtype == np.uint8 else 1)

    def _axes(self, if_channels_first: tuple[int, ...]) -> tuple[int, ...]:
        return (0, 1, 2, 3) if self._channels_last else if_channels_first


def examine_onnx(path: Path) -> Findings:
    stored = cache_entry(path, ".json").get(
        lambda: json.dumps(dataclasses.asdict(_examined(path))).encode()
    )
    return Findings.from_json(json.loads(stored))


def _examined(path: Path) -> Findings:
    model = OnnxModel(path, is_bare=True)
    try:
        spec = _measure_shape(model)
    except UserError:
        model.border = _dropped_border(model)
        if not model.border:
            raise
        spec = _measure_shape(model)
    model.ranges, matches_resize = find_ranges(model, spec)
    spec = with_measured_tiles(model, spec, model.rounding)
    return Findings(
        spec, _count_parameters(path), matches_resize, model.ranges, border=model.border
    )


def _count_parameters(path: Path) -> int:
    import onnx

    tensors = onnx.load(path, format="protobuf", load_external_data=False).graph.initializer
    floats = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)
    return sum(math.prod(tensor.dims) for tensor in tensors if tensor.data_type in floats)


def _measure_shape(model: OnnxModel) -> ModelSpec:
    fixed = model.fixed_size()
    faults = []
    for multiple in (1,) if fixed else _MULTIPLES:
        odd = _LEAST_SIDE // multiple | 1  # So that no larger multiple divides both sides.
        height, width = fixed or (odd * multiple, (odd + 2) * multiple)
        try:
            shape = model(np.zeros((1, height, width, model.channels), np.float32)).shape[1:]
        except UserError as error:
            faults.append(error)
            continue
        scale = shape[0] // height
        if shape == (height * scale, width * scale, model.channels) and 0 < scale < SCALE_LIMIT:
            return ModelSpec(
                scale=scale, channels=model.channels, size_multiple=multiple, input_size=fixed
            )
        faults.append(
            model.refusal(f"turns the shape {(height, width, model.channels)} into {shape}")
        )
    raise faults[0]


def _dropped_border(model: OnnxModel) -> int:
    """The input pixels that a network without padding loses on each side, or else 0."""

    def result_height(height: int, width: int) -> int:
        return model(np.zeros((1, height, width, model.channels), np.float32)).shape[1]

    try:
        if fixed := model.fixed_size():
            height = fixed[0]
            enlarged = result_height(*fixed)
            scale = math.ceil(enlarged / height)
        else:
            height, taller = _BORDER_SIDES
            enlarged = result_height(height, height)
            scale = (result_height(taller, height) - enlarged) // (taller - height)
    except UserError:
        return 0
    lost = height - enlarged // scale if scale > 0 else 0
    return lost // 2 if 0 < lost < height / 2 else 0  # One that loses more makes something else.


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][-150:]
