"""`srtf check_data`: a page of what the network will be given, and a list of the good pictures."""

import base64
import dataclasses
import io
import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from srtf.config.training import TrainConfig
from srtf.data.image_sets import ImageSource
from srtf.data.listing import ImageFile
from srtf.data.picture_quality import in_unit_range
from srtf.data.pipeline import training_batches
from srtf.data.survey import BLURRED, COMPRESSED, FAULTS, UNREADABLE, Fault, Survey, survey
from srtf.engine.task import Task
from srtf.media.image.pixels import from_float, with_channels
from srtf.media.image.reading import read_values
from srtf.tasks.run import build_task
from srtf.utils.errors import UserError
from srtf.utils.files import encodable, write_text
from srtf.utils.protection import OwnKind, check_writable
from srtf.utils.templates import rendered

PAGE = "index.html"
GOOD_LIST = "good.txt"

_GENERATOR = "srtf check_data"
_LIST_HEADING = f"# The pictures in which {_GENERATOR} found no fault."
_FIX = "Give another --output."
_OWN_PAGE = OwnKind("page", lambda p: f'content="{_GENERATOR}"'.encode() in p.read_bytes(), _FIX)
_OWN_LIST = OwnKind("list", lambda p: p.read_bytes().startswith(_LIST_HEADING.encode()), _FIX)
_SHOWN_CROPS = 24
_SHOWN_FAULTS = 100  # Of each kind. The others are named without a picture.
_THUMBNAIL_SIDE = 160


@dataclasses.dataclass(frozen=True)
class DataCheck:
    folder: Path
    survey: Survey | None  # None for HDF5 sets and footage.

    def __str__(self) -> str:
        lines = []
        if found := self.survey:
            lines.append(f"{len(found.good):,} of {found.pictures:,} training pictures are good.")
            lines += [f"  {kind}: {n:,}" for kind in FAULTS if (n := len(found.of_kind(kind)))]
            lines.append(f"To train on the good ones: --train_data={self.folder / GOOD_LIST}")
        return "\n".join([*lines, f"Page: {self.folder / PAGE}"])

    def figures(self) -> dict[str, Any]:
        faults = self.survey.faults if self.survey else []
        return {
            "page": str(self.folder / PAGE),
            "good": list(map(str, self.survey.good_paths())) if self.survey else None,
            "faults": [
                {
                    "kind": f.kind,
                    "file": str(f.file.path),
                    "plane": f.file.plane,
                    "reason": f.reason,
                }
                for f in faults
            ],
        }


def check_data(config: TrainConfig, folder: Path) -> DataCheck:
    check_writable(folder / PAGE, _OWN_PAGE)
    check_writable(folder / GOOD_LIST, _OWN_LIST)
    task = build_task(config)
    found = _survey(task)
    if found:
        if config.data.train_inputs:  # Those are found there again, and are no targets.
            paths = list(dict.fromkeys(file.path for file in found.good))
        else:
            paths = found.good_paths()
        lines = [_LIST_HEADING, *map(os.path.abspath, paths)]
        write_text(folder / GOOD_LIST, encodable("\n".join(lines) + "\n"), _OWN_LIST)
    page = rendered(
        Path(__file__).with_name("data_check.html"),
        generator=_GENERATOR,
        train_data=config.data.train_data,
        degradations=config.flags().get("degradations"),
        crops=_crops(task),
        survey=found,
        good_list=GOOD_LIST,
        sections={kind: _entries(found.of_kind(kind)) for kind in FAULTS} if found else {},
    )
    write_text(folder / PAGE, encodable(page), _OWN_PAGE)
    return DataCheck(folder, found)


def _survey(task: Task) -> Survey | None:
    train, validation = task.data
    if not isinstance(train, ImageSource):
        return None
    sets = [source.images for source in validation]
    if task.config.data.val_data:
        return survey([train.images], sets)
    return survey([train.images, *sets], [])


def _crops(task: Task) -> list[dict[str, Any]]:
    """The first examples of the run itself."""
    config = task.config
    batches = training_batches(task.data.train, _SHOWN_CROPS, config.data.augment, config.seed, 0)
    batch = task.prepare(next(iter(batches)))
    return [
        {"input": _address(_as_image(low)), "target": _address(_as_image(high))}
        for low, high in zip(batch["input"].numpy(), batch["target"].numpy(), strict=True)
    ]


def _entries(faults: list[Fault]) -> list[dict[str, Any]]:
    return [
        {
            "name": fault.file.name,
            "reason": fault.reason,
            "views": _views(fault) if number < _SHOWN_FAULTS else {},
        }
        for number, fault in enumerate(faults)
    ]


def _views(fault: Fault) -> dict[str, str]:
    """Pictures by their captions. A thumbnail alone would hide blur and blocks."""
    if fault.kind == UNREADABLE:
        return {}
    try:
        image = _opened(fault.file)
        views = {"whole": _thumbnail(image)}
        if fault.twin:
            views["its twin"] = _thumbnail(_opened(fault.twin))
    except UserError:
        return {}
    if fault.kind in (BLURRED, COMPRESSED):
        side = min(_THUMBNAIL_SIDE, *image.size)
        left, top = ((whole - side) // 2 for whole in image.size)
        views["centre at 100%"] = _address(image.crop((left, top, left + side, top + side)))
    return views


def _opened(file: ImageFile) -> Image.Image:
    return _as_image(in_unit_range(read_values(file.path, file.plane)))


def _as_image(pixels: np.ndarray) -> Image.Image:
    """Of several frames or planes, it shows the first."""
    shown = pixels if pixels.shape[-1] == 3 else pixels[..., :1]
    return Image.fromarray(with_channels(from_float(shown, np.uint8), 3))


def _thumbnail(image: Image.Image) -> str:
    small = image.copy()
    small.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    return _address(small, "jpeg")


def _address(image: Image.Image, kind: str = "png") -> str:
    """The page holds its pictures, so none can be taken for training data later."""
    image.save(file := io.BytesIO(), kind)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
