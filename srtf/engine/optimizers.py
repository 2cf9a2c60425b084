"""Optimizers and weight averaging."""

import contextlib
from collections.abc import Iterator, Sequence

import keras
import tensorflow as tf

from srtf.config.training import OptimizerOptions


class RMSPropFromOne(keras.optimizers.RMSprop):
    """TF1's RMSProp. Keras starts the mean square at zero, which makes the first steps huge."""

    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        for mean_square in self._velocities:
            mean_square.assign(keras.ops.ones(mean_square.shape))


class ConvMuon(keras.optimizers.Adam):
    """Muon (Jordan et al. 2024) for kernels with as many inputs as outputs, Adam for the rest.

    Those are the hidden layers. Keras's own Muon leaves all convolutions to Adam.
    """

    def update_step(
        self, gradient: tf.Tensor, variable: keras.Variable, learning_rate: tf.Tensor
    ) -> None:
        if len(variable.shape) < 2 or variable.shape[-2] != variable.shape[-1]:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = self._momentums[self._get_variable_index(variable)]
        self.assign_add(momentum, (gradient - momentum) * (1 - self.beta_1))
        ahead = gradient + self.beta_1 * (momentum - gradient)  # Nesterov's momentum.
        matrix = tf.reshape(ahead, (-1, variable.shape[-1]))
        # A step of Adam's usual size, so that one rate suits both (Liu et al. 2025).
        rate = learning_rate * 0.2 * matrix.shape[0] ** 0.5
        self.assign_sub(variable, rate * tf.reshape(orthogonalized(matrix), variable.shape))


def orthogonalized(matrix: tf.Tensor) -> tf.Tensor:
    """A tall matrix with its singular values brought near 1, by five Newton-Schulz steps."""
    matrix = tf.math.l2_normalize(matrix, epsilon=1e-30)
    identity = tf.eye(matrix.shape[1])
    for _ in range(5):
        gram = tf.matmul(matrix, matrix, transpose_a=True)
        matrix @= 3.4445 * identity + gram @ (2.0315 * gram - 4.775 * identity)
    return matrix


def make_optimizer(
    options: OptimizerOptions, network: keras.Model, *, averaged: bool, scale_loss: bool
) -> keras.Optimizer:
    """A built optimizer. The trainer sets its rate at each step, and clips before calling it."""
    common = {
        "epsilon": options.epsilon,
        "use_ema": averaged and options.ema_decay > 0,
        "ema_momentum": options.ema_decay,
    }
    if options.optimizer == "rmsprop":
        optimizer = RMSPropFromOne(rho=options.rho, momentum=options.momentum, **common)
    else:
        kind = ConvMuon if options.optimizer == "muon" else keras.optimizers.Adam
        optimizer = kind(beta_1=options.beta_1, beta_2=options.beta_2, **common)
    if scale_loss:
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
    optimizer.build(network.trainable_variables)
    return optimizer


@contextlib.contextmanager
def averaged_weights(network: keras.Model, optimizer: keras.Optimizer) -> Iterator[None]:
    """Inside, the network has the moving average of its weights, if the optimizer keeps one."""
    inner = getattr(optimizer, "inner_optimizer", optimizer)
    if not inner.use_ema or not int(inner.iterations.numpy()):
        yield
        return
    current = network.get_weights()
    inner.finalize_variable_values(network.trainable_variables)
    try:
        yield
    finally:
        network.set_weights(current)
