"""The real trainer's steps, taking turns with a bare step and with PyTorch's."""

import contextlib
import statistics
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from unittest import mock

import tensorflow as tf
from timing import REPEATS, Comparison, Work, peer, seconds

from srtf.config.training import TrainConfig
from srtf.data.pipeline import training_batches
from srtf.engine.optimizers import make_optimizer
from srtf.engine.run_directory import RunDirectory
from srtf.engine.task import MODEL
from srtf.engine.trainer import Trainer
from srtf.engine.workers import Workers
from srtf.tasks.configuration import configure
from srtf.tasks.run import build_task

# Each preset's data, and the steps of one turn.
PRESETS = {
    "efficient_cpu": ("photos", 64),
    "fast_x2": ("photos", 64),
    "quality_x2": ("photos", 16),
    "photo_x2": ("photos", 16),
    "scn_cpu": ("t91", 64),
    "prsr_cpu": ("faces/train", 16),
    "srgan_cpu": ("photos", 16),
    "pix2pix_cpu": ("facades/train", 16),
    "frame_prediction_cpu": ("ped2/training/frames", 64),
}
_NEVER = 10**9


def compare_training(preset: str, data: Path, peers: Path) -> Iterator[Comparison]:
    folder, steps = PRESETS[preset]
    with tempfile.TemporaryDirectory() as train_dir, contextlib.ExitStack() as stack:
        flags = {"preset": preset, "train_data": data / folder, "train_dir": train_dir}
        flags |= {"max_steps": _NEVER, "pretrain_fraction": 0, "log_every": steps}
        flags |= dict.fromkeys(("val_every", "preview_every", "checkpoint_every"), _NEVER)
        arguments = [f"--{name}={value}" for name, value in flags.items()]
        config = configure(arguments)
        others = {"a bare `tf.function`": _bare_step(config)}
        for layout in ("default", "channels_last") if preset == "efficient_cpu" else ():
            script = peer(peers, "torch_training.py", layout)
            others[f"PyTorch 2.13, {layout} layout"] = stack.enter_context(script)
        ours, *theirs = _take_turns(config, others, steps)
    for name, other in zip(others, theirs, strict=True):
        target = 1.0 if "PyTorch" in name else 0.9
        yield Comparison(f"training step, `{preset}`", ours, name, other, target)


def _bare_step(config: TrainConfig) -> Work:
    """The same networks, losses and optimizers, with no strategy, input pipeline or logging."""
    task = build_task(config)
    batch = next(iter(training_batches(task.data.train, config.data.batch_size, "none", 0, 0)))
    update = task.update(0, 1.0)
    trainables = {name: task.trainables[name].network for name in update.minimize}
    optimizers = {
        name: make_optimizer(config.optimizer, network, averaged=name == MODEL, scale_loss=False)
        for name, network in trainables.items()
    }

    @tf.function(autograph=False)
    def step(batch: Mapping[str, tf.Tensor]) -> None:  # As constants, work would be folded away.
        with tf.GradientTape(persistent=True) as tape:
            terms = update.terms(batch)
            losses = {name: tf.reduce_mean(terms[term]) for name, term in update.minimize.items()}
        for name, loss in losses.items():
            variables = trainables[name].trainable_variables
            gradients = tape.gradient(loss, variables, unconnected_gradients="zero")
            optimizers[name].apply(gradients, variables)

    return lambda: step(batch)


def _take_turns(config: TrainConfig, others: Mapping[str, Work], steps: int) -> list[float]:
    """Median seconds a step, the trainer's first. The others run whenever it logs."""
    rounds: list[list[float]] = []
    start = time.perf_counter()

    def at_log(record: Mapping[str, float]) -> bool:
        nonlocal start
        if "learning_rate" in record:
            ours = (time.perf_counter() - start) / steps
            rounds.append([ours, *(seconds(work, steps) for work in others.values())])
            seconds(lambda: None)
            start = time.perf_counter()
        return len(rounds) > REPEATS

    # The trainer would save the model for this callback, which `srtf train` does not do.
    with mock.patch.object(RunDirectory, "save_latest_model"):
        Trainer(config, build_task, Workers(1, None), [at_log]).run()
    return [statistics.median(times) for times in zip(*rounds[1:], strict=True)]
