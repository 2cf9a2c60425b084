"""Pixel types and colour.

Images are [..., height, width, channels] arrays. Files give uint8, uint16 or float32;
networks, losses and pipelines exchange float32 in [0, 1].
"""

import functools
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import DTypeLike

from srtf.media.image.no_data import filled

# BT.601 studio range, as in MATLAB's rgb2ycbcr: black is 16/255 and white 235/255.
_LUMA_WEIGHTS = np.array([65.481, 128.553, 24.966], np.float32) / 255
_LUMA_BLACK = 16 / 255
LUMA_SPAN = 219 / 255
_GREY_LEVELS = 3
_FLIP_CODES = {1: 1, 2: 0, 3: -1}
_UPRIGHT = {2: 1, 3: 3, 4: 2, 5: 4, 6: 6, 7: 7, 8: 5}  # From EXIF's numbers to those of `oriented`.
TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)  # Of EXIF.


@functools.cache
def peak(dtype: np.dtype) -> float:
    """The value of white in this type."""
    return float(np.iinfo(dtype.name).max) if dtype.kind in "ui" else 1.0


def to_float(image: np.ndarray) -> np.ndarray:
    return np.divide(image, peak(image.dtype), dtype=np.float32)


def from_float(image: np.ndarray, dtype: DTypeLike, white: float | None = None) -> np.ndarray:
    """Inverse of `to_float`. Integers are rounded and clipped; floats are left alone."""
    if np.dtype(dtype).kind == "f":
        return image.astype(dtype, copy=False)
    return np.floor(np.clip(image, 0, 1) * (white or peak(np.dtype(dtype))) + 0.5).astype(dtype)


def split_alpha(image: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Returns the grey or RGB part of an image, and its alpha channel if it has one."""
    if image.shape[-1] in (2, 4):
        return image[..., :-1], image[..., -1:]
    return image, None


def luma(image: np.ndarray) -> np.ndarray:
    """Studio-range luma of a float RGB image. A grey image is returned as it is."""
    if image.shape[-1] == 1:
        return image
    return image @ _LUMA_WEIGHTS[:, None] + _LUMA_BLACK


def on_studio_range(on_full_range: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A grey model that learnt from 0 to 1, for BT.601's luma. It suits arrays and tensors."""
    return lambda low: on_full_range((low - _LUMA_BLACK) / LUMA_SPAN) * LUMA_SPAN + _LUMA_BLACK


def with_chroma_of(low: np.ndarray, high_luma: np.ndarray) -> np.ndarray:
    """An enlarged luma, with the chroma of the float32 image that it came from."""
    if low.shape[-1] == 1:
        return high_luma
    # Going through YCbCr and back comes to the same shift in all three channels.
    without_luma = np.column_stack([np.eye(3), np.zeros(3)])
    without_luma -= np.append(_LUMA_WEIGHTS, np.float64(_LUMA_BLACK)) / LUMA_SPAN
    high = enlarge_chroma(cv2.transform(low, without_luma), len(high_luma) // len(low))
    return cv2.scaleAdd(cv2.cvtColor(high_luma, cv2.COLOR_GRAY2RGB), 1 / LUMA_SPAN, high, high)


def enlarge_chroma(image: np.ndarray, scale: int) -> np.ndarray:
    """With OpenCV's cubic kernel, which is many times as fast as MATLAB's and as good here."""
    high = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    return high.reshape(*high.shape[:2], -1)


def with_channels(image: np.ndarray, channels: int) -> np.ndarray:
    """A float grey or RGB image as luma (1 channel) or RGB (3)."""
    if image.shape[-1] == channels:
        return image
    return luma(image) if channels == 1 else np.repeat(image, 3, axis=-1)


def with_hidden_colours_filled(image: np.ndarray) -> np.ndarray:
    """Gives wholly transparent pixels the nearest visible colour. Theirs would make a fringe."""
    colour, alpha = split_alpha(image)
    if alpha is None or alpha.all():
        return image
    return np.concatenate([filled(colour, alpha == 0), alpha], axis=-1)


def is_grey(colour: np.ndarray) -> bool:
    """Whether R = G = B in every pixel. A few pixels settle it for most colour images."""
    return all((part == part[..., :1]).all() for part in (colour[::16, ::16], colour))


def looks_grey(colour: np.ndarray) -> bool:
    """As `is_grey`, but for the rounding that WebP and other codecs leave in 8 bits."""
    if colour.dtype != np.uint8:
        return is_grey(colour)
    pairs = ((p[..., 0], p[..., other]) for p in (colour[::16, ::16], colour) for other in (1, 2))
    return all((np.maximum(a, b) - np.minimum(a, b)).max() <= _GREY_LEVELS for a, b in pairs)


def with_tint_of(low: np.ndarray, high_grey: np.ndarray) -> np.ndarray:
    """An image that `looks_grey`, from its enlarged first channel. A flat colour stays exact."""
    if low.dtype != np.uint8 or is_grey(low):
        return high_grey.repeat(3, axis=-1)
    scale = len(high_grey) // len(low)
    tint = low.astype(np.int16) - low[..., :1]
    return (high_grey + tint.repeat(scale, 0).repeat(scale, 1)).clip(0, 255).astype(np.uint8)


def unpremultiplied(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Float64 colours in the units of their type, from colours that were multiplied by alpha."""
    opacity = alpha.astype(np.float64) / peak(alpha.dtype)
    return np.divide(colour, opacity, out=np.zeros(colour.shape), where=opacity > 0)


def rounded(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Floats as the nearest values of any type, without wrapping or overflow."""
    if dtype.kind == "f":
        return values.clip(float(np.finfo(dtype).min), float(np.finfo(dtype).max)).astype(dtype)
    least = np.iinfo(dtype).min
    most = np.nextafter(np.iinfo(dtype).max + 1.0, 0)
    return np.floor(np.add(values, 0.5, dtype=np.float64)).clip(least, most).astype(dtype)


def upright(image: np.ndarray, exif_orientation: int | None) -> np.ndarray:
    return oriented(image, _UPRIGHT.get(exif_orientation or 1, 0))


def oriented(image: np.ndarray, orientation: int) -> np.ndarray:
    """The three bits of `orientation` flip left-right, flip up-down and then transpose."""
    if image.dtype == np.float32 and image.shape[2:] in ((3,), (4,)):
        # NumPy copies one pixel at a time, and takes five to ten times as long.
        image = cv2.flip(image, _FLIP_CODES[orientation & 3]) if orientation & 3 else image
        return cv2.transpose(image) if orientation & 4 else image
    flipped = image[:: -1 if orientation & 2 else 1, :: -1 if orientation & 1 else 1]
    return flipped.swapaxes(0, 1) if orientation & 4 else flipped
