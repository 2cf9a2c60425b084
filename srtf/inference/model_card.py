"""What a model file says about itself. Reading it needs no TensorFlow."""

import dataclasses
import json
import zipfile
from pathlib import Path
from typing import Any

from srtf.config.training import NetworkOptions, TrainConfig
from srtf.errors import UserError

FORMAT_VERSION = 1
CARD_MEMBER = "srtf.json"


@dataclasses.dataclass(frozen=True)
class Calibration:
    """What a frame predictor did on normal footage that it was not trained on."""

    frames: int
    errors: list[list[float]]  # The mean squared error in each cell of a grid over the frame.
    scores: list[float]  # The quantiles 0, 0.001, ..., 1.


@dataclasses.dataclass(frozen=True)
class ModelCard:
    """The member `srtf.json` of a `.keras` archive. docs/formats.md describes each field."""

    task: str
    scale: int
    input_channels: int
    output_channels: int
    flags: dict[str, Any]
    upsampled_input: bool = False
    size_multiple: int = 1
    margin: int = 0
    inference_dropout: bool = False
    frame_rate: float | None = None
    calibration: Calibration | None = None
    data_credit: str = ""
    steps: int = 0
    minutes: float = 0.0
    validation: dict[str, float | None] = dataclasses.field(default_factory=dict)
    format_version: int = FORMAT_VERSION

    @classmethod
    def for_training(
        cls, config: TrainConfig, network: NetworkOptions, **fields: Any
    ) -> "ModelCard":
        """The card of a model about to be trained; `network` has its channels settled."""
        # Models get shared, so they keep the last part of a path and not the owner's folders.
        flags = {
            name: Path(value).name if isinstance(value, Path) or name == "init_from" else value
            for name, value in (config.flags() | network.flags()).items()
        }
        fields = {"input_channels": network.channels, "output_channels": network.channels} | fields
        return cls(
            task=config.task,
            scale=network.scale,
            flags=flags,
            data_credit=config.data.data_credit,
            **fields,
        )

    @property
    def network_flags(self) -> dict[str, Any]:
        return NetworkOptions.from_flags(self.flags).flags()


def read_card(path: Path) -> ModelCard:
    try:
        with zipfile.ZipFile(path) as archive:
            fields = json.loads(archive.read(CARD_MEMBER))
        if (version := fields["format_version"]) <= FORMAT_VERSION:
            if fields.get("calibration"):
                fields["calibration"] = Calibration(**fields["calibration"])
            known = {field.name for field in dataclasses.fields(ModelCard)}
            return ModelCard(**{name: value for name, value in fields.items() if name in known})
    except (OSError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{path}: this is not a whole .keras file ({error}). Copy or download it again."
        ) from error
    except (KeyError, TypeError, ValueError) as error:
        raise UserError(
            f"{path}: it has no valid {CARD_MEMBER}. Give a model that `srtf train` wrote."
        ) from error
    raise UserError(
        f"{path}: its format version, {version}, is newer than this srtf. Upgrade srtf."
    )
