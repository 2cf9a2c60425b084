"""The models and checkpoints of a training directory."""

import contextlib
import dataclasses
import logging
import math
from collections.abc import Mapping

from srtf.config.training import TrainConfig
from srtf.engine.checkpoints import Checkpoints
from srtf.engine.optimizers import averaged_weights
from srtf.engine.schedule import Position
from srtf.engine.step import Stepper
from srtf.engine.task import MODEL, Task
from srtf.engine.warm_start import copy_weights
from srtf.errors import UserError
from srtf.files import write_text
from srtf.inference.model_card import read_card
from srtf.inference.model_file import load_model, save_model
from srtf.inference.shipped import BEST_MODEL, LATEST_MODEL

_log = logging.getLogger(__name__)


class RunDirectory:
    def __init__(self, config: TrainConfig, task: Task, stepper: Stepper) -> None:
        self._config = config
        self._task = task
        self._path = config.output.train_dir
        self._network = task.learners[MODEL].network
        self._optimizer = stepper.optimizers[MODEL]
        structure = {"task": config.task, "optimizer": config.optimizer.optimizer}
        structure |= task.card.network_flags | config.critic.flags()
        self._checkpoints = Checkpoints(
            self._path / "checkpoints", stepper.state(), structure, config.output.keep_checkpoints
        )
        best = self._path / BEST_MODEL
        self._best_score = self._score(read_card(best).validation) if best.exists() else -math.inf

    def open(self) -> Position:
        """Gives the networks their starting weights, and records the flags."""
        position = Position()
        if checkpoint := self._checkpoints.latest() or self._config.restore:
            position = self._checkpoints.restore(checkpoint)
            _log.info("Resuming from %s, at step %d.", checkpoint, position.step)
        elif (self._path / LATEST_MODEL).exists():
            raise UserError(
                f"{self._path}: it has a model but no checkpoint to resume. "
                f"Give a new --train_dir, with --init_from={self._path} to go on from that model."
            )
        elif self._config.init_from:
            copy_weights(load_model(self._config.init_from), self._network)
        write_text(self._path / "flags.txt", self._config.to_flagfile())
        return position

    def as_saved(self) -> contextlib.AbstractContextManager[None]:
        """Inside, the model has the weights that its file would have."""
        return averaged_weights(self._network, self._optimizer)

    def save(self, position: Position, validation: Mapping[str, float]) -> None:
        self._checkpoints.save(position)
        self._save_model(LATEST_MODEL, position, validation)

    def save_if_best(self, position: Position, validation: Mapping[str, float]) -> bool:
        score = self._score(validation)
        if not score > self._best_score:
            return False
        self._best_score = score
        self._checkpoints.save_best(position)
        self._save_model(BEST_MODEL, position, validation)
        return True

    def catch_up(self, position: Position) -> None:
        """Writes the model of a run that was killed between its last checkpoint and that file."""
        latest = self._path / LATEST_MODEL
        if not latest.exists() or read_card(latest).steps != position.step:
            self._save_model(LATEST_MODEL, position, {})

    def _save_model(self, name: str, position: Position, validation: Mapping[str, float]) -> None:
        with self.as_saved():
            card = dataclasses.replace(
                self._task.card_to_save(),
                steps=position.step,
                minutes=position.minutes,
                validation=dict(validation),
            )
            save_model(self._path / name, self._network, card)

    def _score(self, validation: Mapping[str, float | None]) -> float:
        if self._task.best_by is None:
            return -math.inf
        name, sign = self._task.best_by
        value = validation.get(name)
        return -math.inf if value is None else sign * value
