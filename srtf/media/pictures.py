"""Pictures for people: grids and captioned comparisons."""

import math
from collections.abc import Mapping

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from srtf.media.pixels import from_float, to_float, with_channels

_GAP = 2
_CAPTION_HEIGHT = 24


def grid(images: np.ndarray, columns: int | None = None) -> np.ndarray:
    """Lays any number of [count, height, width, channels] float images out on white."""
    count, height, width, channels = images.shape
    columns = columns or math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    cells = np.ones((rows * columns, height + _GAP, width + _GAP, channels), np.float32)
    cells[:count, :height, :width] = images
    sheet = cells.reshape(rows, columns, *cells.shape[1:]).swapaxes(1, 2)
    return sheet.reshape(rows * (height + _GAP), -1, channels)[:-_GAP, :-_GAP]


def magnify(images: np.ndarray, factor: int) -> np.ndarray:
    """Enlarges by repeating pixels, which shows an input as it is."""
    return images.repeat(factor, axis=-3).repeat(factor, axis=-2)


def side_by_side(panels: Mapping[str, np.ndarray]) -> np.ndarray:
    """One uint8 RGB row of equally sized images, each under its caption."""
    images = np.stack([with_channels(to_float(panel), 3) for panel in panels.values()])
    row = from_float(grid(images, columns=len(panels)), np.uint8)
    picture = Image.fromarray(
        np.pad(row, ((_CAPTION_HEIGHT, 0), (0, 0), (0, 0)), constant_values=255)
    )
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(15)
    for index, caption in enumerate(panels):
        draw.text((index * (images.shape[2] + _GAP) + 4, 3), caption, fill="black", font=font)
    return np.asarray(picture)
