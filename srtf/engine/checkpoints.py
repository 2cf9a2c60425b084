"""Checkpoints: one NumPy archive each, so that one rename makes it appear whole."""

import dataclasses
import json
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np

from srtf.engine.schedule import Position
from srtf.errors import UserError
from srtf.files import replacing

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Checkpoints:
    """Saves and restores `variables` in `folder`.

    Attributes:
        folder: holds step-N.npz and best.npz.
        variables: named groups of variables.
        structure: the flags that decide what the variables are. A checkpoint must agree with them.
        keep: how many recent checkpoints to keep.
    """

    folder: Path
    variables: Mapping[str, Sequence[keras.Variable]]
    structure: Mapping[str, Any]
    keep: int

    def latest(self) -> Path | None:
        return next(reversed(self._recent()), None)

    def save(self, position: Position) -> None:
        self._write(self.folder / f"step-{position.step:09d}.npz", position)
        for old in self._recent()[: -self.keep]:
            old.unlink()

    def save_best(self, position: Position) -> None:
        self._write(self.folder / "best.npz", position)

    def restore(self, path: Path) -> Position:
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = json.loads(str(arrays.pop("header")))
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise UserError(
                f"{path}: this is not a whole checkpoint. Move it away, or name another one; "
                "to start from a model file, use --init_from."
            ) from error
        self._check_fits(path, header, arrays)
        for name, variable in self._named_variables().items():
            variable.assign(arrays[name])
        return Position(**header["position"])

    def _recent(self) -> list[Path]:
        return sorted(self.folder.glob("step-*.npz"))

    def _named_variables(self) -> dict[str, keras.Variable]:
        # Numbers, because Keras's automatic names depend on what else the process has built.
        return {
            f"{group}/{index}": variable
            for group, variables in self.variables.items()
            for index, variable in enumerate(variables)
        }

    def _write(self, path: Path, position: Position) -> None:
        header = {
            "format_version": FORMAT_VERSION,
            "position": dataclasses.asdict(position),
            "structure": dict(self.structure),
        }
        arrays = {name: variable.numpy() for name, variable in self._named_variables().items()}
        with replacing(path) as partial:
            np.savez(partial, header=json.dumps(header), **arrays)

    def _check_fits(
        self, path: Path, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
    ) -> None:
        if (version := header["format_version"]) > FORMAT_VERSION:
            raise UserError(
                f"{path}: its format version, {version}, is newer than this srtf. Upgrade srtf."
            )
        changed = [
            f"--{name}={saved} (now {self.structure[name]})"
            for name, saved in header["structure"].items()
            if self.structure.get(name, saved) != saved
        ]
        shapes = {name: tuple(variable.shape) for name, variable in self._named_variables().items()}
        if changed or shapes != {name: array.shape for name, array in arrays.items()}:
            cause = ", ".join(changed) or "another --momentum, --ema_decay or --precision"
            raise UserError(
                f"{path}: it was trained with {cause}. "
                "Use the flags in that run's flags.txt, or a new --train_dir."
            )
