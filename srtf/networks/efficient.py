"""Efficient upscalers: residual blocks at low resolution, then depth-to-space.

Both map [batch, h, w, channels] to [batch, h * scale, w * scale, channels].
"""

import functools
from collections.abc import Callable

import keras
from keras import layers

from srtf.networks.layers import DepthToSpace, DetailConv

_conv = functools.partial(layers.Conv2D, kernel_size=3, padding="same")


def build_efficient(scale: int, channels: int, filters: int, blocks: int) -> keras.Model:
    low = keras.Input((None, None, channels))
    features = _conv(filters, name="head")(layers.Rescaling(1.0, -0.5, dtype="float32")(low))
    return keras.Model(low, _enlarged(low, features, _conv, scale, blocks), name="efficient")


def build_detail(scale: int, channels: int, filters: int, blocks: int) -> keras.Model:
    """The efficient network with zero-sum first filters, and no biases (Mohan et al. 2020).

    So f(a * x + b) = a * f(x) + b for a > 0, whatever the weights: a flat colour stays exactly as
    it is, and a dim image is treated as a bright one is.
    """
    low = keras.Input((None, None, channels))
    features = DetailConv(filters, 3, name="head")(low)
    conv = functools.partial(_conv, use_bias=False)
    return keras.Model(low, _enlarged(low, features, conv, scale, blocks), name="detail")


def _enlarged(
    low: keras.KerasTensor,
    features: keras.KerasTensor,
    conv: Callable[..., keras.Layer],
    scale: int,
    blocks: int,
) -> keras.KerasTensor:
    filters = features.shape[-1]
    for block in range(blocks):
        # Last convolutions start at zero, so the network begins as a copy and takes a high rate.
        inner = conv(filters, activation="relu", kernel_initializer="he_normal", name=f"b{block}_a")
        outer = conv(filters, kernel_initializer="zeros", name=f"b{block}_b")
        features = layers.Add()([features, outer(inner(features))])
    detail = conv(low.shape[-1] * scale**2, kernel_initializer="zeros", name="tail")(features)
    repeated = layers.Concatenate(dtype="float32")([low] * scale**2)
    return DepthToSpace(scale, dtype="float32")(layers.Add(dtype="float32")([repeated, detail]))
