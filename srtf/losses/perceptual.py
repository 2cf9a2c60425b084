"""Distances between images' feature maps, each [batch, height, width, channels]."""

from collections.abc import Sequence

import tensorflow as tf

from srtf.losses.pixel import l2_loss


def vgg_distance(target: Sequence[tf.Tensor], output: Sequence[tf.Tensor]) -> tf.Tensor:
    """SRGAN's content loss (Ledig et al. 2017, Eq. 5): the squared error of features / 12.75."""
    return tf.add_n([l2_loss(a / 12.75, b / 12.75) for a, b in zip(target, output, strict=True)])


def direction_distance(target: Sequence[tf.Tensor], output: Sequence[tf.Tensor]) -> tf.Tensor:
    """The squared distance of unit-length feature vectors, averaged over places and layers."""

    def distance(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        first, second = (tf.math.l2_normalize(x, axis=-1, epsilon=1e-6) for x in (first, second))
        return l2_loss(first, second) * first.shape[-1]

    return tf.add_n([distance(a, b) for a, b in zip(target, output, strict=True)]) / len(target)
