"""An aligned face's look: whether it needs restoring, its tone, and the mask that blends it in.

Faces are float32 RGB [512, 512, 3] in [0, 1].
"""

import cv2
import numpy as np

from srtf.inference.examination import LUMA_WEIGHTS

_CENTRE = (256, 280)  # Of the mask, an oval from the hair to below the chin.
_RADII = (190, 228)
_FEATHER = 0.2  # The share of the radius over which it fades out.
_FEATURES = np.s_[200:400, 156:356]  # The eyes, the nose and the mouth.
_SHARP = 1.75  # Sharp portraits have 1.8 to 2.5, and blurred ones up to 1.6 even with heavy grain.
_BROAD_SIGMA = 24
_TINT_DEGREE = 3


def mask_at(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The restored face's share at points of the template: 1 inside, and exactly 0 outside."""
    radius = np.hypot((x - _CENTRE[0]) / _RADII[0], (y - _CENTRE[1]) / _RADII[1])
    inside = ((1 - radius) / _FEATHER).clip(0, 1)
    return inside * inside * (3 - 2 * inside)


def is_sharp(face: np.ndarray) -> bool:
    """Whether a blur flattens its steepest edges much. Grain is seldom among those."""

    def steepest(sigma: float) -> float:
        down, across = np.gradient(cv2.GaussianBlur(_brightness(face), (0, 0), sigma)[_FEATURES])
        return float(np.percentile(np.hypot(down, across), 99.5))

    return steepest(1) > _SHARP * steepest(3)


def with_tone_of(original: np.ndarray, restored: np.ndarray) -> np.ndarray:
    """The restored detail, in the original's broad brightness and colours.

    The models also colour lips and eyes. In a toned print, colour follows from brightness alone.
    So the result may stray from the original's curve of tints only as far as the original does.
    """
    result = restored + cv2.GaussianBlur(original - restored, (0, 0), _BROAD_SIGMA)
    samples = original[::4, ::4].reshape(-1, 3)
    levels = _brightness(samples)
    powers = np.vander(levels.astype(np.float64), _TINT_DEGREE + 1)
    curve = np.linalg.lstsq(powers, samples - levels[:, None])[0]

    def off_curve(face: np.ndarray) -> np.ndarray:
        brightness = _brightness(face)[..., None]
        tint = np.polyval(curve, brightness.clip(levels.min(), levels.max()))
        return face - brightness - tint

    stray = off_curve(result)
    allowed = np.linalg.norm(off_curve(original)[_FEATURES])
    found = np.linalg.norm(stray[_FEATURES])
    if found > allowed:
        result -= (1 - allowed / found) * stray
    return result.clip(0, 1)


def _brightness(colours: np.ndarray) -> np.ndarray:
    """BT.601 luma, from 0 to 1."""
    return colours @ LUMA_WEIGHTS
