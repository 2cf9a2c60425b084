"""The function that is exported, and what its callers must know."""

import dataclasses
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from srtf.exporting.options import NCHW, ExportConfig
from srtf.inference.image_function import image_function, in_colour, without_neighbours
from srtf.inference.passes import margin_of
from srtf.media.image.pixels import from_float, on_studio_range
from srtf.model_io.model_file import Model
from srtf.model_io.onnx.session import INPUT, OUTPUT
from srtf.utils.errors import UserError

FORMAT_VERSION = 1
TO_NCHW = (0, 3, 1, 2)
TO_NHWC = (0, 2, 3, 1)


@dataclasses.dataclass(frozen=True)
class Graph:
    """`function` maps a tensor like `spec` to {"output": tensor}, with `model`'s weights.

    The function is channels last, whatever `layout` the exported file has.
    """

    model: Model
    function: Any
    spec: tf.TensorSpec
    layout: str

    @property
    def network(self) -> keras.Model:
        return self.model.network

    @property
    def architecture(self) -> str:
        """Its --network."""
        return self.model.card.network_flags.get("network", "")

    @property
    def shape(self) -> list[int | None]:
        """Of the file's input."""
        axes = TO_NCHW if self.layout == NCHW else range(4)
        return [self.spec.shape[axis] for axis in axes]

    def __call__(self, images: np.ndarray) -> np.ndarray:
        return self.function(images)[OUTPUT].numpy()

    def batch_of(self, image: np.ndarray) -> np.ndarray:
        return from_float(image[None], self.spec.dtype.name)


def build_graph(model: Model, config: ExportConfig) -> Graph:
    card = model.card
    channels = card.stacked_channels
    on_floats = image_function(model)
    if len(model.network.inputs) > 1:
        raise UserError(
            f"{model.path}: a {card.task} model draws one pixel at a time, and cannot be exported. "
            "Run it with `srtf sample`."
        )
    if config.rgb and card.temporal_radius:
        channels = 1
        on_floats = without_neighbours(on_floats)
    if config.rgb and channels == 1:
        model.check_task("super_resolution")
        channels = 3
        if card.full_range_luma:
            on_floats = on_studio_range(on_floats)
        on_floats = in_colour(on_floats, card.scale)
    size = card.spec.input_size or config.fixed_size()
    if size and any(side % card.size_multiple for side in size):
        raise UserError(
            f"{model.path}: the model cannot take --input_size={config.input_size}. "
            f"Give multiples of {card.size_multiple}."
        )

    def function(images: tf.Tensor) -> dict[str, tf.Tensor]:
        if config.io_type == "float32":
            return {OUTPUT: on_floats(images)}
        # The clip works on integers, since TFLite's int8 quantizer gives a float one a wrong step.
        levels = tf.cast(tf.round(255 * on_floats(tf.cast(images, tf.float32) / 255)), tf.int32)
        return {OUTPUT: tf.cast(tf.clip_by_value(levels, 0, 255), tf.uint8)}

    shape = (1, *size, channels) if size else (None, None, None, channels)
    spec = tf.TensorSpec(shape, config.io_type, INPUT)
    traced = tf.function(function, [spec], autograph=False)
    return Graph(model, traced, spec, config.file_layout)


def describe(model: Model, graph: Graph, config: ExportConfig) -> dict[str, Any]:
    """The JSON beside an export. docs/export.md explains each field."""
    card = model.card
    return {
        "format_version": FORMAT_VERSION,
        "format": config.format,
        "precision": config.precision,
        "task": card.task,
        "input_shape": graph.shape,
        "layout": graph.layout,
        "type": config.io_type,
        "range": [0, 255 if config.io_type == "uint8" else 1],
        "scale": card.scale,
        "size_multiple": card.size_multiple,
        "tile_overlap": margin_of(card.spec)
        if card.is_upscaler and not card.global_context
        else None,
        "load_size": card.flags.get("load_size") or None,
        "encodings": card.task_fields.get("encodings"),
        "data_credit": card.data_credit,
    }
