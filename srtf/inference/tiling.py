"""Running a local function over an image one tile at a time."""

import itertools
from collections.abc import Callable

import numpy as np

from srtf.progress import with_progress


def tiled(
    function: Callable[[np.ndarray], np.ndarray],
    image: np.ndarray,
    scale: int,
    tile: int,
    margin: int,
    show_progress: bool = False,
) -> np.ndarray:
    """Equals `function(image)` if no pixel affects the output more than `margin` pixels away.

    Args:
        function: maps [h, w, channels] to [h * scale, w * scale, channels] of the same type.
        image: [height, width, channels].
        scale: see `function`.
        tile: the side of the part of the input that one call is responsible for.
        margin: how many pixels of context each tile gets on every side.
        show_progress: whether a terminal gets a bar, if there are several tiles.
    """
    height, width, channels = image.shape
    output = np.empty((height * scale, width * scale, channels), image.dtype)
    corners = list(itertools.product(range(0, height, tile), range(0, width, tile)))
    has_bar = show_progress and len(corners) > 1
    for top, left in with_progress(corners, "tiles") if has_bar else corners:
        above, before = min(margin, top), min(margin, left)
        result = function(
            image[top - above : top + tile + margin, left - before : left + tile + margin]
        )
        kept = result[above * scale :, before * scale :][: tile * scale, : tile * scale]
        output[top * scale : (top + tile) * scale, left * scale : (left + tile) * scale] = kept
    return output
