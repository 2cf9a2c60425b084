"""The models that the app offers, by purpose: shipped, downloadable, added, and the user's own."""

import dataclasses
import itertools
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import platformdirs

from srtf.inference.loading import load_upscaler
from srtf.jobs.faces import FaceChoice
from srtf.jobs.options import FaceOptions
from srtf.media.image.resize import KERNELS
from srtf.model_io.catalog import families, find_model, read_catalog
from srtf.model_io.importers.named import (
    FACE_DETECTOR,
    FACE_MODEL,
    NAMED_MODELS,
    NamedModel,
    named_model,
)
from srtf.model_io.model_card import check_task, has_card, read_card
from srtf.utils.errors import UserError, suggestion
from srtf.utils.files import content_hash, numbered, replacing, write_text, writing

PICTURE, VIDEO, FACES = "picture", "video", "faces"
MODEL_SUFFIXES = (".pth", ".safetensors", ".onnx")

_ADDED_PREFIX = "added:"
_OWN_PREFIX = "own:"


@dataclasses.dataclass(frozen=True)
class Download:
    megabytes: float | None
    authors: str
    licence: str
    url: str


@dataclasses.dataclass(frozen=True)
class MenuEntry:
    """One model or family.

    Attributes:
        name: how a request names it.
        title: its purpose, in a few words.
        description: what it does well, and what not.
        kinds: what it suits, of "picture" and "video". "faces" marks the one for --face_model.
        featured: the kinds for which it is among the first to try.
        scale: the only --scale that it takes, if that is known. Other sizes need --width.
        takes_any_scale: true of families and plain resizes.
        download: what must be agreed to before it can run.
        is_removable: whether it was added from a file.
    """

    name: str
    title: str
    description: str
    kinds: tuple[str, ...] = (PICTURE, VIDEO)
    featured: tuple[str, ...] = ()
    scale: int | None = None
    takes_any_scale: bool = False
    download: Download | None = None
    is_removable: bool = False


_BY_PURPOSE = [
    MenuEntry("video", "Video", "Faithful. Mends compression.", (VIDEO,), (VIDEO,)),
    MenuEntry("live", "Quick video", "The fastest, for long videos.", (VIDEO,), (VIDEO,)),
    MenuEntry("photo", "Photos", "Faithful. Calms noise and JPEG marks.", featured=(PICTURE,)),
    MenuEntry(
        "quality", "Clean pictures", "The most exact, but keeps noise.", (PICTURE,), (PICTURE,)
    ),
    MenuEntry(
        "realesr-general-x4v3",
        "Damaged photos and faces",
        "Repairs best. Invents detail.",
        featured=(PICTURE,),
    ),
    MenuEntry(
        "restore", "Drawings and text", "Crisp, and offline. Invents detail.", featured=(PICTURE,)
    ),
    MenuEntry(
        "realesr-animevideov3", "Cartoons", "Clean lines. Invents detail.", (VIDEO,), (VIDEO,)
    ),
    MenuEntry(
        "sharp-x4", "Extra texture", "For clean photos. Invents detail.", (PICTURE,), scale=4
    ),
    MenuEntry("fast", "Fast", "For clean pictures on a slow machine."),
    MenuEntry("nearest", "Pixel art", "Square pixels in the same colours.", (PICTURE,)),
    MenuEntry("lanczos", "Plain resize", "No model, so nothing is invented."),
    MenuEntry("realesr-general-wdn-x4v3", "Damaged photos, with grain", "Invents detail."),
    MenuEntry("RealESRGAN_x4plus", "Damaged photos, large model", "Slow. Invents detail."),
    MenuEntry("RealESRGAN_x2plus", "Damaged photos, large 2× model", "Slow. Invents detail."),
    MenuEntry("BSRGAN", "Damaged photos, by BSRGAN", "Slow. Invents detail."),
    MenuEntry("4xNomosWebPhoto_RealPLKSR", "Photos from the web", "Slow. Invents detail."),
    MenuEntry("4xPurePhoto-span", "Clean photos, for looks", "Invents detail."),
    MenuEntry("1xDeJPG_realplksr_otf", "JPEG repair", "Only cleans. Slow.", (PICTURE,)),
    MenuEntry("2x_Text2HD_v.1-RealPLKSR", "Printed text", "Slow. May change letters.", (PICTURE,)),
    MenuEntry("RealESRGAN_x4plus_anime_6B", "Anime drawings", "Slow. Invents detail."),
    MenuEntry("2xHFA2kAVCCompact", "Compressed anime", "For H.264 video. Invents detail."),
]


def added_models_folder() -> Path:
    """Unlike the cache, nothing here could be made again."""
    usual = platformdirs.user_data_path("srtf", appauthor=False) / "models"
    return Path(os.environ.get("SRTF_MODELS") or usual).expanduser().absolute()


class ModelMenu:
    """It runs no model, and reads no stranger's file."""

    def __init__(self, own: Sequence[str] = ()) -> None:
        """`own` are --model values, which only the one who starts the app can give."""
        self._own: dict[str, tuple[MenuEntry, str]] = {}
        for value in own:
            entry = self._own_entry(value)
            self._own[entry.name] = (
                entry,
                os.path.abspath(value) if os.path.exists(value) else value,
            )

    def entries(self) -> list[MenuEntry]:
        known = {*read_catalog(), *families(), *KERNELS, *(model.name for model in NAMED_MODELS)}
        by_purpose = {entry.name: entry for entry in _BY_PURPOSE if entry.name in known}
        for model in NAMED_MODELS:
            plain = MenuEntry(model.name, model.name, model.purpose)
            by_purpose[model.name] = _with_download(by_purpose.get(model.name, plain), model)
        for name in by_purpose.keys() & {*families(), *KERNELS}:
            by_purpose[name] = dataclasses.replace(by_purpose[name], takes_any_scale=True)
        own = [entry for entry, _ in self._own.values()]
        return [*by_purpose.values(), _face_entry(), *own, *_added_entries()]

    def entry(self, name: str) -> MenuEntry:
        entries = {entry.name: entry for entry in self.entries()}
        if name not in entries:
            raise UserError(
                f"There is no model named '{name[:80]}'.{suggestion(name[:80], entries)} "
                f"Choose from: {', '.join(entries)}."
            )
        return entries[name]

    def flag_value(self, name: str) -> str:
        """What --model must be. A name that is not on the menu is never taken for a path."""
        if name in (*read_catalog(), *families(), *KERNELS):
            return name
        named = named_model(name)
        entry = self.entry(named.name if named else name)
        if FACES in entry.kinds:
            raise UserError(f"{entry.name} does not enlarge. Give it as face_model.")
        _check_is_downloaded(entry)
        if entry.is_removable:
            return str(_added_file(entry.name))
        return self._own[name][1] if name in self._own else entry.name

    def face_flag_value(self, name: str) -> str:
        """What --face_model must be."""
        entry = _face_entry()
        if name != entry.name:
            raise UserError(f"There is no face model named '{name[:80]}'. Give {entry.name}.")
        _check_is_downloaded(entry)
        return name

    def remove(self, name: str) -> None:
        if not self.entry(name).is_removable:
            raise UserError(f"{name}: only a model that was added from a file can be removed.")
        with writing(file := _added_file(name)):
            _notes_of(file).unlink()
            file.unlink()

    def _own_entry(self, value: str) -> MenuEntry:
        path = find_model(value)
        scale = None
        if has_card(path):
            card = read_card(path)
            check_task(path, card, "super_resolution")
            scale = card.scale
        title = Path(os.path.abspath(value)).name
        titles = itertools.chain([title], (f"{title}-{n}" for n in itertools.count(2)))
        title = next(one for one in titles if _OWN_PREFIX + one not in self._own)
        return MenuEntry(
            _OWN_PREFIX + title, title, "Your own model.", featured=(PICTURE, VIDEO), scale=scale
        )


def adopt_model(file: Path) -> str:
    """Keeps a copy of a model that runs, and returns its name on the menu."""
    if file.suffix.lower() not in MODEL_SUFFIXES:
        raise UserError(f"{file}: a model's name must end in {', '.join(MODEL_SUFFIXES)}.")
    scale = load_upscaler(str(file), None).scale
    wanted = added_models_folder() / file.name
    for kept in itertools.chain([wanted], numbered(wanted)):
        if not kept.exists():
            with replacing(kept) as partial:
                shutil.copyfile(file, partial)
        if content_hash(kept) == content_hash(file):
            break
    write_text(_notes_of(kept), json.dumps({"scale": scale}))
    return _ADDED_PREFIX + kept.name


def prepare_download(name: str) -> None:
    """Downloads a named model and converts it, so that its first preview is quick."""
    if name == FACE_MODEL.name:
        FaceChoice(FaceOptions(name))
    else:
        load_upscaler(name, None)


def _check_is_downloaded(entry: MenuEntry) -> None:
    if entry.download:
        raise UserError(
            f"{entry.name} must be downloaded first. Choose it on the page, or send "
            f"POST /api/models/{entry.name}/download."
        )


def _face_entry() -> MenuEntry:
    """The model and its detector come together."""
    model, detector = FACE_MODEL, FACE_DETECTOR
    download = Download(
        model.megabytes,
        f"{model.authors}. Its face detector: {detector.authors}",
        f"{model.licence}. Its face detector: {detector.licence}",
        model.url,
    )
    return MenuEntry(
        model.name,
        "Restore faces",
        "It invents features, and can change who someone seems to be.",
        kinds=(FACES,),
        download=None if model.path.exists() and detector.path.exists() else download,
    )


def _with_download(entry: MenuEntry, model: NamedModel) -> MenuEntry:
    download = Download(model.megabytes, model.authors, model.licence, model.url)
    return dataclasses.replace(
        entry, scale=model.scale, download=None if model.path.exists() else download
    )


def _added_entries() -> Iterator[MenuEntry]:
    for file in sorted(added_models_folder().glob("*")):
        try:
            scale = int(json.loads(_notes_of(file).read_bytes())["scale"])
        except (OSError, ValueError, KeyError, TypeError):
            continue
        yield MenuEntry(
            _ADDED_PREFIX + file.name,
            file.stem,
            f"Added by you. It enlarges {scale} times.",
            featured=(PICTURE, VIDEO),
            scale=scale,
            is_removable=True,
        )


def _added_file(name: str) -> Path:
    return added_models_folder() / name.removeprefix(_ADDED_PREFIX)


def _notes_of(file: Path) -> Path:
    return file.with_name(f"{file.name}.json")
