"""Correcting a model's result by its input: giving back detail, and keeping its colours.

The result, reduced to the input's size, should be the input. What it lacks of it is the residual:
the noise, the artefacts and the texture that the model removed, and any shift of colour. Adding a
part of that, enlarged, is one step of back-projection (Irani and Peleg 1991).
"""

import dataclasses
import functools
from collections.abc import Iterator

import cv2
import numpy as np

from srtf.inference.examination import Tint, luma_of
from srtf.media.image.levels import Levels
from srtf.media.image.resize import KERNELS
from srtf.utils.threads import stop_if_cancelled

_BICUBIC_REACH = 2
_LANCZOS_REACH = 4
_COLOUR_SIGMA = 4  # In input pixels. Colours that are finer than this stay the model's.
_COLOUR_REACH = 3 * _COLOUR_SIGMA
_MEAN_OF_3 = np.full(3, 1 / 3, np.float32)
_PIXELS_AT_ONCE = 1 << 19  # Of the result, which bounds the float copies.


@dataclasses.dataclass(frozen=True)
class Retouching:
    """By default it changes nothing.

    Attributes:
        detail: the share of the luma's residual that is given back.
        detail_limit: in 8-bit levels. A stronger residual is turned down to about this. It is
            mostly aliasing, ringing and noise, whereas a faint one is mostly texture.
        colour_detail: the share of the chroma's residual that is given back, under that limit.
        is_crisp: whether the residual is first doubled by repeating its pixels. Faint grain then
            stays as fine as it was in the scene, where Lanczos would make it coarser.
        tint: the one tint that the result keeps.
        matches_colours: whether the broad colours are taken from the input.
    """

    detail: float = 0
    detail_limit: float | None = None
    colour_detail: float = 0
    is_crisp: bool = False
    tint: Tint | None = None
    matches_colours: bool = False

    @property
    def margin(self) -> int:
        """The input pixels of context that it needs, beyond those of the models."""
        if not (self.detail or self.matches_colours):
            return 0
        return self._correction_reach + _LANCZOS_REACH

    @property
    def _correction_reach(self) -> int:
        smoothing = _COLOUR_REACH + 1 if self.matches_colours else 1
        return _BICUBIC_REACH + smoothing

    def apply(self, low: np.ndarray, high: np.ndarray, levels: Levels) -> None:
        """Changes `high`, which is the grey or RGB image `low` enlarged by a whole factor."""
        keeps_tint = self.tint is not None and high.shape[-1] == 3
        if not (self.margin or keeps_tint):
            return
        scale = len(high) // len(low)
        correction = self._correction(low, high, levels) if self.margin else None
        for rows, context in _strips(high, scale, _LANCZOS_REACH):
            strip = high[rows.start * scale : rows.stop * scale]
            change = np.zeros((*strip.shape[:2], 1), np.float32)
            if correction is not None:
                first = (rows.start - context.start) * scale
                change = self._enlarged(correction[context], scale)[first : first + len(strip)]
            if keeps_tint:
                change = change + self._towards_tint(levels.to_float(strip) + change)
            _add(strip, change, levels)

    def _correction(self, low: np.ndarray, high: np.ndarray, levels: Levels) -> np.ndarray:
        """At the input's size. It has one channel, unless the colours are corrected too."""
        scale = len(high) // len(low)
        is_in_colour = self.matches_colours or self.colour_detail
        channels = low.shape[-1] if is_in_colour else 1
        correction = np.empty((*low.shape[:2], channels), np.float32)
        for rows, context in _strips(high, scale, self._correction_reach):
            result = levels.to_float(high[context.start * scale : context.stop * scale])
            wanted = levels.to_float(low[context])
            if not is_in_colour:
                result, wanted = luma_of(result)[..., None], luma_of(wanted)[..., None]
            given_back = self._given_back(wanted - _reduced(result, scale))
            correction[rows] = given_back[rows.start - context.start : rows.stop - context.start]
        return correction

    def _given_back(self, residual: np.ndarray) -> np.ndarray:
        if not self.matches_colours:
            return self._detail_in(residual)
        window = (2 * _COLOUR_REACH + 1,) * 2
        broad = cv2.GaussianBlur(residual, window, _COLOUR_SIGMA).reshape(residual.shape)
        return broad + self._detail_in(residual - broad)

    def _detail_in(self, residual: np.ndarray) -> np.ndarray:
        luma = luma_of(residual)
        detail = (self._gain(self.detail, np.square(luma)) * luma)[..., None]
        if not self.colour_detail or residual.shape[-1] == 1:
            return detail
        chroma = residual - luma[..., None]
        energy = cv2.transform(np.square(chroma), _MEAN_OF_3[None])
        return detail + self._gain(self.colour_detail, energy)[..., None] * chroma

    def _gain(self, share: float, energy: np.ndarray) -> np.ndarray:
        if not self.detail_limit:
            return np.full_like(energy, share)
        nearby = cv2.sepFilter2D(energy, -1, _MEAN_OF_3, _MEAN_OF_3)
        return share / np.sqrt(1 + nearby * (255 / self.detail_limit) ** 2)

    def _enlarged(self, image: np.ndarray, scale: int) -> np.ndarray:
        height, width, channels = image.shape
        if self.is_crisp and scale > 1:
            image = cv2.resize(image, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
        high = cv2.resize(image, (width * scale, height * scale), interpolation=cv2.INTER_LANCZOS4)
        return high.reshape(height * scale, width * scale, channels)

    def _towards_tint(self, colours: np.ndarray) -> np.ndarray:
        """A stamp or a stain of another colour is far from the tint, and stays."""
        assert self.tint is not None
        luma = luma_of(colours)[..., None]
        square, linear, constant = self.tint.curve / 255
        change = luma + (square * luma + linear) * luma + constant - colours
        distance = functools.reduce(np.maximum, cv2.split(np.abs(change)))
        tolerances = distance * np.float32(255 / self.tint.tolerance)
        return change * np.clip(2.5 - tolerances, 0, 1)[..., None]


def _strips(high: np.ndarray, scale: int, reach: int) -> Iterator[tuple[slice, slice]]:
    """Runs of input rows, each alone and with its context."""
    height = len(high) // scale
    step = max(_PIXELS_AT_ONCE // (high.shape[1] * scale), 4 * reach)
    for top in range(0, height, step):
        stop_if_cancelled()
        bottom = min(top + step, height)
        yield slice(top, bottom), slice(max(top - reach, 0), min(bottom + reach, height))


def _reduced(image: np.ndarray, scale: int) -> np.ndarray:
    """As `resize.reduce`, in a tenth of its time."""
    if scale == 1:
        return image
    taps, anchor = _reduction_taps(scale)
    edges = cv2.BORDER_REPLICATE
    rows = cv2.filter2D(image, -1, taps[:, None], anchor=(0, anchor), borderType=edges)[::scale]
    both = cv2.filter2D(rows, -1, taps[None], anchor=(anchor, 0), borderType=edges)[:, ::scale]
    return both.reshape(*both.shape[:2], -1)


@functools.cache
def _reduction_taps(scale: int) -> tuple[np.ndarray, int]:
    """The widened bicubic kernel, and the tap that lies on the first pixel of each cell."""
    centre = (scale - 1) / 2
    places = np.arange(np.ceil(centre - _BICUBIC_REACH * scale), centre + _BICUBIC_REACH * scale)
    taps = KERNELS["bicubic"].weight((places - centre) / scale)
    return (taps / taps.sum()).astype(np.float32), -int(places[0])


def _add(strip: np.ndarray, change: np.ndarray, levels: Levels) -> None:
    """Where the change is no more than float32's rounding, a value stays exactly as it is."""
    if strip.dtype == np.uint8:  # OpenCV rounds and clips in one pass.
        change = cv2.merge([change] * (strip.shape[-1] // change.shape[-1]))
        total = cv2.addWeighted(strip, 1, change, levels.white, 0, dtype=cv2.CV_8U)
        strip[:] = total.reshape(strip.shape)
    else:
        changed = levels.from_float(levels.to_float(strip) + change, strip.dtype)
        np.copyto(strip, changed, where=np.abs(change) > 1e-6)
