"""Pixel types and colour.

Images are [..., height, width, channels] arrays. Files give uint8, uint16 or float32;
networks, losses and pipelines exchange float32 in [0, 1].
"""

import cv2
import numpy as np
from numpy.typing import DTypeLike

# BT.601 studio range, as in MATLAB's rgb2ycbcr: black is 16/255 and white 235/255.
_LUMA_WEIGHTS = np.array([65.481, 128.553, 24.966], np.float32) / 255
_LUMA_BLACK = 16 / 255
_LUMA_SPAN = 219 / 255


def peak(dtype: DTypeLike) -> float:
    """The value of white in this type."""
    return float(np.iinfo(np.dtype(dtype).name).max) if np.dtype(dtype).kind == "u" else 1.0


def to_float(image: np.ndarray) -> np.ndarray:
    return np.divide(image, peak(image.dtype), dtype=np.float32)


def from_float(image: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Inverse of `to_float`. Integers are rounded half up and clipped; floats are left alone."""
    if np.dtype(dtype).kind == "f":
        return image.astype(dtype, copy=False)
    return np.floor(np.clip(image, 0, 1) * peak(dtype) + 0.5).astype(dtype)


def split_alpha(image: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Returns the grey or RGB part of an image, and its alpha channel if it has one."""
    if image.shape[-1] in (2, 4):
        return image[..., :-1], image[..., -1:]
    return image, None


def luma(image: np.ndarray) -> np.ndarray:
    """Studio-range luma of a float RGB image. A grey image is returned as it is."""
    if image.shape[-1] == 1:
        return image
    return (image * _LUMA_WEIGHTS).sum(axis=-1, keepdims=True) + _LUMA_BLACK


def with_luma(image: np.ndarray, new_luma: np.ndarray) -> np.ndarray:
    """Gives a float image another luma and keeps its chroma."""
    if image.shape[-1] == 1:
        return new_luma
    # Going through YCbCr and back comes to the same shift in all three channels.
    return image + (new_luma - luma(image)) / _LUMA_SPAN


def with_channels(image: np.ndarray, channels: int) -> np.ndarray:
    """A float grey or RGB image as luma (1 channel) or RGB (3)."""
    if image.shape[-1] == channels:
        return image
    return luma(image) if channels == 1 else np.repeat(image, 3, axis=-1)


def with_hidden_colours_filled(image: np.ndarray) -> np.ndarray:
    """Gives wholly transparent pixels the nearest visible colour. Theirs would make a fringe."""
    _, alpha = split_alpha(image)
    if alpha is None or alpha.all() or not alpha.any():
        return image
    hidden = alpha[..., 0] == 0
    _, nearest = cv2.distanceTransformWithLabels(
        hidden.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    filled = image[~hidden][nearest - 1]  # Labels count the visible pixels, row by row, from 1.
    filled[..., -1:] = alpha
    return filled


def oriented(image: np.ndarray, orientation: int) -> np.ndarray:
    """The three bits of `orientation` flip left-right, flip up-down and then transpose."""
    flipped = image[:: -1 if orientation & 2 else 1, :: -1 if orientation & 1 else 1]
    return flipped.swapaxes(0, 1) if orientation & 4 else flipped
