"""A feed-forward model as one TensorFlow function of plain convolutions, to run or to export."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from srtf.config.model_spec import NEIGHBOUR_PLANES
from srtf.inference.backends import Forward
from srtf.media.image.pixels import LUMA_SPAN, enlarge_chroma, luma
from srtf.media.image.resize import enlarge
from srtf.model_io.model_file import Model
from srtf.model_io.onnx.session import INPUT, OUTPUT
from srtf.networks.layers import with_edges_repeated
from srtf.utils.devices import on_device

ImageFunction = Callable[[tf.Tensor], tf.Tensor]

_REACH = 2  # Of a cubic kernel, in input pixels.


def image_function(model: Model) -> ImageFunction:
    """The network, after the bicubic enlargement that SCN wants."""
    if not model.card.upsampled_input:
        return model.network
    bicubic = _as_convolution(enlarge, model.card.scale, channels=1)
    return lambda low: model.network(bicubic(low))


def in_colour(on_luma: ImageFunction, scale: int) -> ImageFunction:
    """A one-channel upscaler for RGB, with the chroma that a `Pass` gives it."""
    black = luma(np.zeros((1, 1, 1, 3), np.float32))
    weights = luma(np.eye(3, dtype=np.float32)[None, None]) - black
    cubic = _as_convolution(enlarge_chroma, scale, channels=3)

    def on_rgb(low: tf.Tensor) -> tf.Tensor:
        low_luma = tf.nn.conv2d(low, weights, 1, "VALID") + black
        return cubic(low - low_luma / LUMA_SPAN) + on_luma(low_luma) / LUMA_SPAN

    return on_rgb


def without_neighbours(on_planes: ImageFunction) -> ImageFunction:
    """A video model for the luma of one frame."""
    return lambda low: on_planes(tf.pad(low, [[0, 0]] * 3 + [[0, NEIGHBOUR_PLANES]]))


def keras_forward(model: Model) -> Forward:
    return TracedForward(image_function(model), model.card.stacked_channels)


def keras_as_onnx(model: Model) -> bytes:
    """The same function as `keras_forward`."""
    from srtf.model_io.onnx.function import function_as_onnx
    from srtf.model_io.onnx.network import has_rules, onnx_bytes

    card, function = model.card, image_function(model)
    if has_rules(model.network, card.network_flags.get("network")):
        return onnx_bytes(model.network)
    spec = tf.TensorSpec(
        (None, *(card.input_size or (None, None)), card.stacked_channels), name=INPUT
    )
    traced = tf.function(lambda images: {OUTPUT: function(images)}, [spec], autograph=False)
    return function_as_onnx(traced, spec)


class TracedForward:
    """A function as a `Forward`, traced once for images of any size."""

    takes_turns = True  # Threads do, in `on_device`.

    def __init__(self, function: ImageFunction, channels: int) -> None:
        any_size = tf.TensorSpec((None, None, None, channels))
        self._traced = tf.function(function, input_signature=[any_size], autograph=False)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        with on_device():
            return self._traced(images).numpy()


def _as_convolution(
    enlarged: Callable[[np.ndarray, int], np.ndarray], scale: int, channels: int
) -> ImageFunction:
    """A cubic enlargement, from its response to one pixel. No export format has the same resize."""
    side = 2 * _REACH + 1
    impulse = np.zeros((side + 2 * _REACH,) * 2 + (1,), np.float32)
    impulse[2 * _REACH, 2 * _REACH] = 1
    inner = slice(_REACH * scale, -_REACH * scale)
    response = enlarged(impulse, scale)[inner, inner].reshape(side, scale, side, scale)
    phases = response[::-1, :, ::-1].transpose(0, 2, 1, 3).reshape(side, side, 1, scale**2, 1)
    kernel = (phases * np.eye(channels, dtype=np.float32)[:, None]).reshape(
        side, side, channels, -1
    )

    def convolve(low: tf.Tensor) -> tf.Tensor:
        high = tf.nn.conv2d(with_edges_repeated(low, _REACH), kernel, 1, "VALID")
        return tf.nn.depth_to_space(high, scale) if scale > 1 else high

    return convolve
