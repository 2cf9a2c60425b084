import math

import numpy as np
import pytest
import tensorflow as tf

from srtf.losses.adversarial import ADVERSARIAL_LOSSES, gradient_penalty
from tests.helpers import noise

LOG_3 = math.log(3)  # Its sigmoid is 3/4.


@pytest.mark.parametrize(
    ("name", "real", "fake", "expected"),
    [
        (
            "cross_entropy",
            [LOG_3] * 2,
            [LOG_3] * 2,
            [math.log(4 / 3), math.log(4), math.log(4 / 3)],
        ),
        ("cross_entropy", [-200, -200], [200, 200], [200, 200, 0]),
        ("least_squares", [1, 3], [0, 4], [1, 4, 2.5]),
        ("hinge", [0, 3], [-4, 2], [0.5, 1.5, 1]),
        ("wasserstein", [1, 3], [-4, 2], [-2, -1, 1]),
    ],
)
def test_losses_of_two_patches_by_hand(name, real, fake, expected):
    terms = ADVERSARIAL_LOSSES[name](
        *(tf.constant([scores], tf.float32) for scores in (real, fake))
    )
    np.testing.assert_allclose(np.ravel(terms), expected, atol=1e-6)


def test_a_critic_whose_gradient_has_norm_3_gives_4():
    direction, (real, fake) = noise((4, 5, 3), np.float32), noise((2, 2, 4, 5, 3), np.float32)
    weights = tf.Variable(3 * direction / np.linalg.norm(direction))
    with tf.GradientTape() as tape:
        penalty = gradient_penalty(
            lambda x: tf.reduce_sum(x * weights, [1, 2, 3]), real, fake, tf.constant([0.2, 0.9])
        )
    np.testing.assert_allclose(penalty, [4, 4], rtol=1e-5)
    np.testing.assert_allclose(tape.gradient(penalty, weights), 2 * 4 * weights / 3, rtol=1e-4)


def test_each_sample_has_one_mixing_weight():
    real, fake = np.ones((2, 2, 2, 1), "f"), np.zeros((2, 2, 2, 1), "f")
    # This critic's gradient is the mixed image itself, whose norm is twice the weight.
    penalty = gradient_penalty(
        lambda x: tf.reduce_sum(x**2, [1, 2, 3]) / 2, real, fake, tf.constant([0.25, 1.0])
    )
    np.testing.assert_allclose(penalty, [0.25, 1], rtol=1e-5)
