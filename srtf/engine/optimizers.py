"""Optimizers and weight averaging."""

import contextlib
from collections.abc import Iterator, Sequence

import keras

from srtf.config.training import OptimizerOptions
from srtf.engine.soap import Soap


class RMSPropFromOne(keras.optimizers.RMSprop):
    """TF1's RMSProp. Keras starts the mean square at zero, which makes the first steps huge."""

    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        for mean_square in self._velocities:
            mean_square.assign(keras.ops.ones(mean_square.shape))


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
        kind = Soap if options.optimizer == "soap" else keras.optimizers.Adam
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
