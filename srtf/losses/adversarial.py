"""Adversarial losses of a critic's raw scores, which are [batch, ...] with any number an image."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf


class AdversarialTerms(NamedTuple):
    """The critic minimizes `real` + `fake`, and the generator `generator`. Each is [batch]."""

    real: tf.Tensor
    fake: tf.Tensor
    generator: tf.Tensor


def cross_entropy(real: tf.Tensor, fake: tf.Tensor) -> AdversarialTerms:
    """Goodfellow et al. 2014, with the non-saturating generator loss -log D(G(x))."""
    return _per_example(tf.nn.softplus(-real), tf.nn.softplus(fake), tf.nn.softplus(-fake))


def least_squares(real: tf.Tensor, fake: tf.Tensor) -> AdversarialTerms:
    """Mao et al. 2017, with the labels 1 for real and 0 for fake."""
    return _per_example(tf.square(real - 1) / 2, tf.square(fake) / 2, tf.square(fake - 1) / 2)


def hinge(real: tf.Tensor, fake: tf.Tensor) -> AdversarialTerms:
    """Lim and Ye 2017."""
    return _per_example(tf.nn.relu(1 - real), tf.nn.relu(1 + fake), -fake)


def wasserstein(real: tf.Tensor, fake: tf.Tensor) -> AdversarialTerms:
    """Arjovsky et al. 2017. It needs a gradient penalty or spectral norm to stay bounded."""
    return _per_example(-real, fake, -fake)


ADVERSARIAL_LOSSES = {
    "cross_entropy": cross_entropy,
    "least_squares": least_squares,
    "hinge": hinge,
    "wasserstein": wasserstein,
}


def gradient_penalty(
    critic: Callable[[tf.Tensor], tf.Tensor], real: tf.Tensor, fake: tf.Tensor, mix: tf.Tensor
) -> tf.Tensor:
    """(||gradient of the critic at a point between real and fake|| - 1)² (Gulrajani et al. 2017).

    Args:
        critic: images to scores. An image's score is the mean of its patches' scores.
        real: [batch, height, width, channels].
        fake: the same shape.
        mix: [batch], the weight of `real` in each sample.
    """
    between = tf.stop_gradient(fake + mix[:, None, None, None] * (real - fake))
    with tf.GradientTape() as tape:
        tape.watch(between)
        scores = _mean_score(critic(between))
    squares = tf.reduce_sum(tf.square(tape.gradient(scores, between)), axis=[1, 2, 3])
    return tf.square(tf.sqrt(squares + 1e-12) - 1)  # The root has no gradient at zero.


def _per_example(*terms: tf.Tensor) -> AdversarialTerms:
    return AdversarialTerms(*map(_mean_score, terms))


def _mean_score(scores: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(scores, axis=list(range(1, len(scores.shape))))
