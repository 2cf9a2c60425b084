"""One pass over an image: a network or a plain resize, run in tiles, with its grey and alpha."""

import contextlib
import dataclasses
import functools
import logging
import math
import threading
from collections.abc import Callable, Sequence

import numpy as np

from srtf.config.model_spec import NEIGHBOUR_PLANES, ModelSpec
from srtf.inference.backends import Forward
from srtf.inference.quantization.options import FLOAT32
from srtf.inference.tiling import OVERLAP, ArrayFunction, Tiling, blended, tiled
from srtf.media.image.levels import USUAL_INTEGERS, Levels
from srtf.media.image.pixels import (
    from_float,
    is_grey,
    looks_grey,
    luma,
    on_studio_range,
    oriented,
    split_alpha,
    to_float,
    with_channels,
    with_chroma_of,
    with_hidden_colours_filled,
    with_tint_of,
)
from srtf.media.image.resize import KERNELS, enlarge
from srtf.media.image.sheets import magnify
from srtf.model_io.model_card import ModelCard
from srtf.utils.devices import device
from srtf.utils.errors import OutOfMemoryError
from srtf.utils.threads import is_tile_worker, stop_if_cancelled

_log = logging.getLogger(__name__)

BICUBIC = "bicubic"
_BICUBIC_MARGIN = 2
_LARGEST_OUTPUT_TILE = 4096
_SMALLEST_RETRIED_TILE = 16
# Small tiles side by side pay where their margins are no wider than this.
_WORKERS_MARGIN = 12
_WORKERS_TILE_RANGE = (128, 320)
# A larger tile keeps every core busy by itself, and several at once would only take more memory.
_SHARED_RUN_PIXELS = 128 * 128
_one_large_run = threading.Lock()
_INVERSE_ORIENTATIONS = (0, 1, 2, 3, 4, 6, 5, 7)


@dataclasses.dataclass(frozen=True)
class Pass:
    """An enlargement by a whole factor. Without a network, it is a resize with `kernel`.

    `enlarge` cuts an image into tiles. `_enlarge_tile` turns each into floats and back, and in
    between, `_enlarge_once` gives `run_network` the channels that the network takes.

    Attributes:
        scale: the factor.
        card: of the network's model.
        forward: the network, in a back end.
        precision: that of `forward`.
        kernel: bicubic, lanczos or nearest.
        ensemble: whether to average over the eight flips and turns.
        tile: the longest side of a tile. 0 suits the model.
    """

    scale: int
    card: ModelCard | None = None
    forward: Forward | None = None
    precision: str = FLOAT32
    kernel: str = BICUBIC
    ensemble: bool = False
    tile: int = 0

    @classmethod
    def of_network(cls, card: ModelCard, forward: Forward, precision: str = FLOAT32) -> "Pass":
        return cls(card.scale, card, forward, precision)

    @functools.cached_property
    def spec(self) -> ModelSpec:
        return self.card.spec if self.card else ModelSpec()

    @property
    def margin(self) -> int:
        """The input pixels of context that a part of a picture needs on each side."""
        if self.spec.global_context:
            return OVERLAP
        return max(margin_of(self.spec), KERNELS[self.kernel].radius)

    @property
    def is_on_luma(self) -> bool:
        """A network of one channel enlarges a colour image's luma, and the chroma is cubic."""
        return self.card is not None and self.card.input_channels == 1

    @property
    def needs_full_range(self) -> bool:
        """Another tool's grey network learnt from grey pictures, not from video's luma."""
        return self.card is not None and self.card.full_range_luma

    @property
    def takes_alpha(self) -> bool:
        """A network of four channels enlarges an RGBA image as it is."""
        return self.card is not None and self.card.input_channels == 4

    def enlarge(
        self, image: np.ndarray, levels: Levels | None = None, grey: bool | None = None
    ) -> np.ndarray:
        """From [height, width, channels] to the same type and channels.

        For a part of a picture, `levels` and `grey` (whether it looks so) are those of the whole.
        """
        if self.takes_alpha and image.shape[-1] == 4:
            levels = levels or Levels.of(image[..., :3])
            return self.in_tiles(functools.partial(self._enlarge_rgba_tile, levels=levels), image)
        image = with_hidden_colours_filled(image)
        levels = levels or Levels.of(split_alpha(image)[0])
        enlarge_tile = functools.partial(
            self._enlarge_tile, levels=levels, grey=self._takes_as_grey(image, grey)
        )
        return self.in_tiles(enlarge_tile, image)

    def in_tiles(self, function: ArrayFunction, image: np.ndarray, channels: int = 0) -> np.ndarray:
        """As `tiled`, in tiles that suit the model, and that shrink when memory runs out."""
        tiling = self._tiling_for(image)
        while True:
            try:
                if not self.spec.global_context:
                    return tiled(function, image, self.scale, tiling, channels)
                fixed = self.spec.input_size
                window = fixed or (tiling.side, tiling.side)
                return blended(function, image, self.scale, window, is_fixed=bool(fixed))
            except OutOfMemoryError:
                side = min(tiling.side, max(image.shape[:2])) // 2
                if self.spec.input_size or side < _SMALLEST_RETRIED_TILE:
                    raise
                _log.warning("The device ran out of memory. Trying again with --tile=%d.", side)
                tiling = dataclasses.replace(tiling, side=side)

    def _tiling_for(self, image: np.ndarray) -> Tiling:
        takes_turns = getattr(self.forward, "takes_turns", False)
        side_by_side = self.margin <= _WORKERS_MARGIN and device() == "cpu" and not takes_turns
        side = min(self.spec.tile, _LARGEST_OUTPUT_TILE // self.scale)
        if side_by_side:
            # Not by the number of cores, since rounding may depend on where tiles start.
            half = math.isqrt(image[..., 0].size // 2)
            side = min(side, int(np.clip(half, *_WORKERS_TILE_RANGE)))
        side = self.tile or side
        if most_pixels := getattr(self.forward, "most_pixels", 0):
            fitting = math.isqrt(most_pixels) - 2 * (self.margin + self.spec.size_multiple)
            side = min(side, max(fitting, _SMALLEST_RETRIED_TILE))
        return Tiling(side, self.margin, self.spec.size_multiple, side_by_side)

    def run_network(self, image: np.ndarray) -> np.ndarray:
        """On one float image of any size. A video model's neighbours are zeros if it lacks them."""
        assert self.forward
        spec = self.spec
        if spec.temporal_radius and image.shape[-1] == 1:
            image = np.pad(image, [(0, 0), (0, 0), (0, NEIGHBOUR_PLANES)])
        height, width = image.shape[:2]
        size = spec.input_size or [side + -side % spec.size_multiple for side in (height, width)]
        if tuple(size) != (height, width):
            image = np.pad(image, [(0, size[0] - height), (0, size[1] - width), (0, 0)], "reflect")
        is_large = math.prod(size) > _SHARED_RUN_PIXELS and not is_tile_worker()
        with _one_large_run if is_large else contextlib.nullcontext():
            stop_if_cancelled()
            output = self.forward(np.ascontiguousarray(image[None]))[0]
        return output[: height * self.scale, : width * self.scale]

    def _takes_as_grey(self, image: np.ndarray, looks_so: bool | None) -> bool:
        """Networks that learnt from colour photographs would tint a grey picture."""
        if image.shape[-1] < 3 or looks_so is False:
            return False
        if not self.card:  # A plain resize tints nothing, so this only saves it time.
            return is_grey(image[..., :3])
        return looks_so or looks_grey(image[..., :3])

    def _enlarge_tile(self, tile: np.ndarray, levels: Levels, grey: bool) -> np.ndarray:
        stop_if_cancelled()
        colour, alpha = split_alpha(tile)
        if grey:
            colour = colour[..., :1]
        low = levels.to_float(colour)
        high = self._enlarge_floats(low)
        result = levels.from_float(high, tile.dtype)
        if tile.dtype.name not in USUAL_INTEGERS:
            # Float32 has rounded the values. Where nothing changed, the exact ones stay.
            unchanged = high == magnify(low, self.scale)
            np.copyto(result, magnify(colour, self.scale), where=unchanged)
        if grey:
            result = with_tint_of(tile[..., :3], result)
        if alpha is None:
            return result
        alpha = from_float(enlarge(to_float(alpha), self.scale).clip(0, 1), tile.dtype)
        return np.concatenate([result, alpha], axis=-1)

    def _enlarge_rgba_tile(self, tile: np.ndarray, levels: Levels) -> np.ndarray:
        low = np.dstack([levels.to_float(tile[..., :3]), to_float(tile[..., 3:])])
        high = self._enlarge_floats(low)
        alpha = from_float(high[..., 3:].clip(0, 1), tile.dtype)
        return np.dstack([levels.from_float(high[..., :3], tile.dtype), alpha])

    def _enlarge_floats(self, low: np.ndarray) -> np.ndarray:
        if self.ensemble:
            return mean_of_orientations(lambda turn: self._enlarge_once(oriented(low, turn)))
        return self._enlarge_once(low)

    def _enlarge_once(self, low: np.ndarray) -> np.ndarray:
        """Fits the image's channels to the network's, and back."""
        channels = low.shape[-1]
        if not self.forward:
            return enlarge(low, self.scale, self.kernel)
        if channels == 4:
            return self.run_network(low)
        if self.needs_full_range and channels == 3:
            return with_chroma_of(low, on_studio_range(self.run_network)(luma(low)))
        if self.is_on_luma:
            return with_chroma_of(low, self.run_network(luma(low)))
        colour = with_channels(low, 3)
        if self.takes_alpha:
            colour = np.dstack([colour, np.ones_like(low[..., :1])])
        high = self.run_network(colour)[..., :3]
        return high if channels == 3 else high.mean(axis=-1, keepdims=True)


def mean_of_orientations(result_for: Callable[[int], np.ndarray]) -> np.ndarray:
    """The mean of the results for all eight flips and turns, each of them turned back."""
    total = result_for(0).copy()
    for turn in range(1, 8):
        total += oriented(result_for(turn), _INVERSE_ORIENTATIONS[turn])
    return total / 8


def margin_in_turn(passes: Sequence[Pass]) -> int:
    """The input pixels of context that a part of a picture needs, for passes in turn."""
    margin = 0
    for one in reversed(passes):
        margin = one.margin + math.ceil(margin / one.scale)
    return margin


def margin_of(spec: ModelSpec) -> int:
    """The input pixels that a tile needs on each side, to equal the untiled result."""
    margin = spec.margin or 0
    return margin + _BICUBIC_MARGIN if spec.upsampled_input else max(margin, _BICUBIC_MARGIN)
