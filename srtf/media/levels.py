"""The part of its type's range that an image uses: 12 bits of 16, say, or any floats at all."""

import dataclasses

import cv2
import numpy as np

from srtf.media.pixels import from_float, peak

_DARKEST_FLOAT_WHITE = 1 / 16
_OVERSHOOT = 0.25  # Resampling takes a float picture a little beyond [0, 1].


@dataclasses.dataclass(frozen=True)
class Levels:
    """The values that a network should see as 0 and 1."""

    black: float
    white: float

    @classmethod
    def of(cls, *images: np.ndarray) -> "Levels":
        """For grey or RGB images of one type."""
        dtype = images[0].dtype
        if dtype == np.uint8:
            return cls(0, peak(dtype))
        least, most = min(float(i.min()) for i in images), max(float(i.max()) for i in images)
        if dtype.kind == "u":
            return cls(0, 2 ** max(int(most).bit_length(), 8) - 1)
        if least >= -_OVERSHOOT and _DARKEST_FLOAT_WHITE <= most <= 1 + _OVERSHOOT:
            return cls(0, 1)
        black, white = min(least, 0), max(most, 0)
        return cls(black, white if white > black else 1)

    def to_float(self, image: np.ndarray) -> np.ndarray:
        return np.subtract(image, self.black, dtype=np.float32) / np.float32(
            self.white - self.black
        )

    def from_float(self, image: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Integers are rounded, and stay within the levels."""
        if dtype.kind == "f":
            return (image * (self.white - self.black) + self.black).astype(dtype)
        if dtype == np.uint8:  # In one pass, which for video counts as much as the network.
            rows = image.reshape(len(image), -1)
            return cv2.addWeighted(rows, 255, rows, 0, 0, dtype=cv2.CV_8U).reshape(image.shape)
        return from_float(image, dtype, self.white)

    def stretched(self, image: np.ndarray) -> np.ndarray:
        """The image in its own type, with these levels as that type's black and white."""
        whole = Levels(0, peak(image.dtype))
        return image if self == whole else whole.from_float(self.to_float(image), image.dtype)
