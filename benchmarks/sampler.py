"""Times the pixel sampler beside one forward pass of the same batch. Run it on an idle machine.

python benchmarks/sampler.py [PRESET]
"""

import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from srtf.config.parsing import parse
from srtf.config.training import TrainConfig
from srtf.inference.model_card import ModelCard
from srtf.inference.sampler import Sampler
from srtf.networks.pixel_recursive import build_pixel_recursive

REPEATS = 7


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(config: TrainConfig, batch: int) -> str:
    network, rng = build_pixel_recursive(config.network), np.random.default_rng(0)
    for variable in network.trainable_variables:
        variable.assign(rng.normal(0, 0.02, variable.shape))
    size, side = config.data.image_size, config.data.image_size // config.network.scale
    low, high = (rng.random((batch, n, n, 3), np.float32) for n in (side, size))
    sampler = Sampler(network, ModelCard.for_training(config, config.network), batch)
    forward = tf.function(network)

    works = [lambda: forward([low, high]), lambda: sampler.draw(low, high, mu=1.0)]
    _, cold = map(seconds, works)
    rounds = [[seconds(work) for work in works] for _ in range(REPEATS)]
    one_pass, sampling = map(statistics.median, zip(*rounds, strict=True))
    passes = sampling / one_pass
    return (
        f"| {batch} | {one_pass:.3f} s | {sampling:.3f} s | {passes:.2f} "
        f"| {size * size * 3 / passes:,.0f} | {cold - sampling:.1f} s |"
    )


def main(preset: str = "prsr") -> None:
    config = TrainConfig.from_flags(
        parse([f"--preset={preset}", "--train_data=-"], TrainConfig).values()
    )
    print(
        "| Batch | Forward pass | Sampler | In passes | Times the plain loop's speed | Compiling |"
    )
    print("|---|---|---|---|---|---|")
    for batch in (1, 32):
        print(measure(config, batch), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
