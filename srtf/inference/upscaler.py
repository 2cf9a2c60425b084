"""Enlarging NumPy images of any size, type and number of channels."""

import os

import numpy as np
import tensorflow as tf

from srtf.devices import on_device
from srtf.errors import UserError
from srtf.inference.arrays import as_batch
from srtf.inference.model_card import ModelCard
from srtf.inference.model_file import Model, load_model
from srtf.inference.tiling import tiled
from srtf.media.levels import Levels
from srtf.media.pixels import (
    from_float,
    luma,
    oriented,
    split_alpha,
    to_float,
    with_channels,
    with_hidden_colours_filled,
    with_luma,
)
from srtf.media.resize import enlarge

BICUBIC = "bicubic"
DEFAULT_TILE = 256
_BICUBIC_MARGIN = 2
_UNDO = (0, 1, 2, 3, 4, 6, 5, 7)  # The inverse of each orientation.


class Upscaler:
    """Bicubic enlargement, and the shell that a network's upscaler shares with it."""

    card: ModelCard | None = None

    def __init__(self, scale: int, tile: int = DEFAULT_TILE, margin: int = 0) -> None:
        self.scale = scale
        self._tile = tile
        self._margin = margin + _BICUBIC_MARGIN

    def __call__(self, images: np.ndarray, *, ensemble: bool = False) -> np.ndarray:
        """Enlarges one image or a batch: grey, RGB or RGBA; uint8, uint16 or float.

        With `ensemble`, the result is the mean over all eight flips and turns.
        """
        batch, restore_axes = as_batch(images)
        outputs = [self.enlarge(image, ensemble) for image in batch]
        return restore_axes(outputs[0][None] if len(outputs) == 1 else np.stack(outputs))

    def enlarge(self, image: np.ndarray, ensemble: bool, show_progress: bool = False) -> np.ndarray:
        """Enlarges one [height, width, channels] image."""
        image = with_hidden_colours_filled(image)
        levels = Levels.of(split_alpha(image)[0])

        def enlarge_tile(tile: np.ndarray) -> np.ndarray:
            colour, alpha = split_alpha(tile)
            low = levels.to_float(colour)
            high = self._ensemble(low) if ensemble else self._enlarge_colour(low)
            parts = [levels.from_float(high, tile.dtype)]
            if alpha is not None:
                parts.append(
                    from_float(enlarge(to_float(alpha), self.scale).clip(0, 1), tile.dtype)
                )
            return np.concatenate(parts, axis=-1)

        return tiled(enlarge_tile, image, self.scale, self._tile, self._margin, show_progress)

    def _ensemble(self, low: np.ndarray) -> np.ndarray:
        results = (self._enlarge_colour(oriented(low, turn)) for turn in range(8))
        return np.mean([oriented(r, _UNDO[turn]) for turn, r in enumerate(results)], axis=0)

    def _enlarge_colour(self, low: np.ndarray) -> np.ndarray:
        return enlarge(low, self.scale)


class NetworkUpscaler(Upscaler):
    """A one-channel network sharpens a colour image's luma, and the chroma is bicubic."""

    card: ModelCard

    def __init__(self, model: Model, tile: int = DEFAULT_TILE) -> None:
        card = self.card = model.check_task("super_resolution", "srgan").card
        super().__init__(card.scale, tile, card.margin)
        any_size = tf.TensorSpec((1, None, None, card.input_channels))
        self._forward = tf.function(model.network, input_signature=[any_size], autograph=False)

    def _enlarge_colour(self, low: np.ndarray) -> np.ndarray:
        if self.card.input_channels == 3:
            high = self._run(with_channels(low, 3))
            return high if low.shape[-1] == 3 else high.mean(axis=-1, keepdims=True)
        bicubic = enlarge(low, self.scale)
        return with_luma(bicubic, self._run(luma(bicubic if self.card.upsampled_input else low)))

    def _run(self, image: np.ndarray) -> np.ndarray:
        with on_device():
            return self._forward(image[None]).numpy()[0]


def load_upscaler(
    model: str | os.PathLike[str], scale: int | None, tile: int = DEFAULT_TILE
) -> Upscaler:
    """The upscaler that --model and --scale name."""
    if model != BICUBIC:
        with on_device():
            return NetworkUpscaler(check_scale(load_model(model), scale), tile)
    if scale is None:
        raise UserError("--model=bicubic has no scale of its own. Give one with --scale.")
    return Upscaler(scale, tile)


def check_scale(model: Model, scale: int | None) -> Model:
    if scale not in (None, model.card.scale):
        raise UserError(
            f"{model.path}: the model enlarges x{model.card.scale}, but --scale={scale}. "
            "Leave --scale out, or choose another model."
        )
    return model
