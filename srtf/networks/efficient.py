"""An efficient upscaler: residual blocks at low resolution, then depth-to-space."""

import functools

import keras
from keras import layers

from srtf.networks.layers import DepthToSpace


def build_efficient(scale: int, channels: int, filters: int, blocks: int) -> keras.Model:
    """Maps [batch, h, w, channels] to [batch, h * scale, w * scale, channels]."""
    conv = functools.partial(layers.Conv2D, kernel_size=3, padding="same")
    low = keras.Input((None, None, channels))
    features = conv(filters, name="head")(layers.Rescaling(1.0, -0.5, dtype="float32")(low))
    for block in range(blocks):
        # Last convolutions start at zero, so the network begins as a copy and takes a high rate.
        inner = conv(filters, activation="relu", kernel_initializer="he_normal", name=f"b{block}_a")
        outer = conv(filters, kernel_initializer="zeros", name=f"b{block}_b")
        features = layers.Add()([features, outer(inner(features))])
    detail = conv(channels * scale**2, kernel_initializer="zeros", name="tail")(features)
    repeated = layers.Concatenate(dtype="float32")([low] * scale**2)
    high = DepthToSpace(scale, dtype="float32")(layers.Add(dtype="float32")([repeated, detail]))
    return keras.Model(low, high, name="efficient")
