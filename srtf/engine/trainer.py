"""The training loop."""

import contextlib
import dataclasses
import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import keras

from srtf.config.training import TrainConfig
from srtf.data.pipeline import fixed_batches, training_batches
from srtf.devices import device
from srtf.engine import console
from srtf.engine.replicas import Measurer, make_strategy
from srtf.engine.run_directory import RunDirectory
from srtf.engine.schedule import Position, Schedule
from srtf.engine.step import GRADIENT_NORM, Stepper
from srtf.engine.stop_signals import stop_requests
from srtf.engine.summaries import Summaries
from srtf.engine.task import MODEL, Batch, Task
from srtf.errors import UserError
from srtf.inference.shipped import find_model
from srtf.progress import progress_bar

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class TrainResult:
    model: Path
    position: Position
    validation: dict[str, float]
    stopped_by: int | None  # The number of the signal that ended the run early.

    def __str__(self) -> str:
        state = "Stopped" if self.stopped_by else "Finished"
        lines = [
            f"{state} at step {self.position.step}, after {self.position.minutes:.1f} minutes."
        ]
        if self.validation:
            lines.append(f"Last validation: {console.format_figures(self.validation)}")
        return "\n".join([*lines, f"Model: {self.model}"])

    def figures(self) -> dict[str, Any]:
        return {
            "model": str(self.model),
            **dataclasses.asdict(self.position),
            "validation": self.validation,
        }


class Trainer:
    """Trains any task. Making one checks the data and restores the run, if there is one."""

    def __init__(self, config: TrainConfig, build_task: Callable[[TrainConfig], Task]) -> None:
        self._config = config
        strategy = make_strategy(config.hardware.num_replicas)
        keras.utils.set_random_seed(config.seed)
        with strategy.scope(), _precision(config.hardware.precision):
            self.task = build_task(config)
        self._stepper = Stepper(strategy, self.task.learners, config.optimizer, config.hardware)
        self._measure = Measurer(strategy, self.task.validate)
        self._schedule = Schedule(config.schedule, config.budget, len(self.task.data.train))
        val, data = self.task.data.val, config.data
        self._val_batches = fixed_batches(val, data.batch_size, data.val_examples) if val else None
        self._directory = RunDirectory(config, self.task, self._stepper)
        self._position = self._directory.open()

    def run(self) -> TrainResult:
        output = self._config.output
        validation: dict[str, float] = {}
        with stop_requests() as signals:
            if self._schedule.spent(self._position) < 1:
                self._introduce()
                samples_dir = output.samples_dir or output.train_dir / "previews"
                summaries = Summaries(output.train_dir, samples_dir, self._position.step)
                with contextlib.closing(summaries):
                    validation = self._loop(summaries, signals)
            else:
                _log.info("This run has spent its budget. Give a larger one to go on.")
                self._directory.catch_up(self._position)
        return TrainResult(
            find_model(output.train_dir), self._position, validation, next(iter(signals), None)
        )

    def _loop(self, summaries: Summaries, signals: list[int]) -> dict[str, float]:
        config, every = self._config, self._config.output
        summaries.describe(
            self._position.step, config.to_flagfile(), self.task.learners[MODEL].network
        )
        data = config.data
        batches = iter(
            training_batches(
                self.task.data.train,
                data.batch_size,
                data.augment,
                config.seed,
                self._position.examples,
            )
        )
        clock_zero = time.monotonic() - 60 * self._position.minutes
        interval = console.Interval(self._schedule.spent(self._position))
        with progress_bar(total=1.0, bar_format=console.BAR_FORMAT) as bar:
            while True:
                rate = self._schedule.learning_rate(self._position)
                batch = self._take_step(batches, rate, interval, clock_zero)
                step, spent = self._position.step, self._schedule.spent(self._position)
                is_last, is_stopping = spent >= 1, bool(signals)
                figures = self.task.figures(interval.means.result())
                console.show_on_bar(bar, step, spent, figures)
                if step % every.log_every == 0 or is_last:
                    console.log_training(step, spent, figures, interval)
                    summaries.scalars(
                        step, figures | interval.throughput() | {"learning_rate": rate}
                    )
                    interval = console.Interval(spent)
                validation = (
                    self._validate(summaries) if step % every.val_every == 0 or is_last else {}
                )
                if step % every.preview_every == 0 or is_last:
                    self._preview(summaries, batch)
                if step % every.checkpoint_every == 0 or is_last or is_stopping:
                    self._directory.save(self._position, validation)
                if is_last or is_stopping:
                    return validation

    def _take_step(
        self, batches: Iterator[Batch], rate: float, interval: console.Interval, clock_zero: float
    ) -> Batch:
        position, size = self._position, self._config.data.batch_size
        start = time.monotonic()
        batch = next(batches)
        waiting = time.monotonic() - start
        progress = max(position.progress, self._schedule.progress(position))
        update = self.task.update(position.step, progress)
        terms = self._stepper(update, batch, rate)
        end = time.monotonic()
        self._position = Position(
            position.step + 1, position.examples + size, (end - clock_zero) / 60, progress
        )
        interval.add(self._finite(terms), size, end - start, waiting)
        return batch

    def _finite(self, terms: Mapping[str, float]) -> dict[str, float]:
        """Stops on a term that is not finite, but for an overflow that loss scaling has skipped."""
        for name, value in terms.items():
            is_skipped = self._stepper.scales_loss and name.startswith(GRADIENT_NORM)
            if not math.isfinite(value) and not is_skipped:
                raise UserError(
                    f"{self._config.output.train_dir}: {name} became {value} at step "
                    f"{self._position.step}, "
                    "which was not saved. Lower --learning_rate or set --grad_norm_thresh, "
                    "and run again."
                )
        return {name: value for name, value in terms.items() if math.isfinite(value)}

    def _validate(self, summaries: Summaries) -> dict[str, float]:
        if self._val_batches is None:
            return {}
        with self._directory.as_saved():
            measured = self._measure(self._val_batches)
        figures = self.task.figures(self._finite(measured.means))
        is_best = self._directory.save_if_best(self._position, figures)
        speed = measured.examples / measured.seconds
        named = {f"{name}_val": value for name, value in figures.items()}
        console.log_validation(self._position.step, named, speed, is_best)
        summaries.scalars(self._position.step, named | {"throughput/examples_per_sec_val": speed})
        return figures

    def _preview(self, summaries: Summaries, batch: Batch) -> None:
        val, size = self.task.data.val, self._config.data.batch_size
        val_batch = next(iter(fixed_batches(val, size, limit=size))) if val else None
        with self._directory.as_saved():
            summaries.previews(self._position.step, self.task.previews(batch, val_batch))
        summaries.histograms(self._position.step, self._stepper.last_gradients())

    def _introduce(self) -> None:
        network, (train, val) = self.task.learners[MODEL].network, self.task.data
        _log.info(
            "Training %s (%d parameters) on %s, %d replica(s): %d examples an epoch, "
            "%s for validation.",
            network.name,
            network.count_params(),
            device(),
            self._config.hardware.num_replicas,
            len(train),
            min(len(val), self._config.data.val_examples) if val else "none",
        )
        _log.info("Watch it with: tensorboard --logdir=%s", self._config.output.train_dir)


@contextlib.contextmanager
def _precision(policy: str) -> Iterator[None]:
    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(previous)
