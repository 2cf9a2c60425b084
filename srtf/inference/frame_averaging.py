"""Removing a video's noise by averaging each frame with its neighbours, along their motion.

Noise is new in every frame and the scene is not, so this costs no detail where the motion is
found. Where it is not, the frame stays as it is, and the picture model cleans it.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np

from srtf.inference.examination import luma_of
from srtf.media.image.pixels import from_float, to_float
from srtf.media.video.neighbours import is_cut, motion_between, moved

RADIUS = 2  # Frames on each side.

_WINDOW = (5, 5)
_LEAST_VARIANCE = (0.5 / 255) ** 2


def averaged_frames(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """One for each grey or RGB frame. It depends on no frame further away than `RADIUS`."""
    for _, alike in itertools.groupby(frames, lambda frame: (frame.shape, frame.dtype)):
        padding = [None] * RADIUS
        window: list[np.ndarray | None] = []
        for frame in itertools.chain(padding, alike, padding):
            window = [*window[-2 * RADIUS :], frame]
            if len(window) > 2 * RADIUS and (middle := window[RADIUS]) is not None:
                others = (*window[:RADIUS], *window[RADIUS + 1 :])
                yield _averaged(middle, [other for other in others if other is not None])


def _averaged(frame: np.ndarray, others: Sequence[np.ndarray]) -> np.ndarray:
    colours = to_float(frame)
    luma = luma_of(colours)
    smooth_luma = _smooth(luma)
    total, weights = colours.copy(), np.ones((*luma.shape, 1), np.float32)
    aligned = []
    for other in map(to_float, others):
        other_luma = luma_of(other)
        motion = motion_between(luma, other_luma)
        if not is_cut(smooth_luma, _smooth(other_luma), motion):
            aligned.append(moved(other, _smooth(motion)).reshape(colours.shape))
    errors = [_smooth(np.square(other - colours).mean(axis=-1)) for other in aligned]
    # In most of the best neighbour, all that differs is the two frames' noise.
    noise = max(min((np.median(error) for error in errors), default=0), _LEAST_VARIANCE)
    for other, error in zip(aligned, errors, strict=True):
        weight = np.exp(-np.maximum(error / noise - 1, 0))[..., None]
        total += weight * other
        weights += weight
    return from_float(total / weights, frame.dtype)


def _smooth(plane: np.ndarray) -> np.ndarray:
    return cv2.blur(plane, _WINDOW)
