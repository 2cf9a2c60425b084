"""Any part of a picture's result at once, without making the rest."""

import dataclasses
from collections.abc import Sequence

from srtf.inference.examination import Examination, examine
from srtf.inference.faces.restoration import FaceRestorer, Faces
from srtf.inference.planes import Plane, planes_of
from srtf.inference.upscaler import Upscaler
from srtf.jobs.model_choice import InputKind, ModelChoice
from srtf.jobs.options import UpscaleConfig
from srtf.jobs.pictures import as_enlarged, find_faces
from srtf.jobs.results import Size
from srtf.jobs.size_check import scaled_size
from srtf.media.image.picture import Picture


class Preview:
    """It keeps what it has learnt of the whole picture, for parts with any settings."""

    def __init__(self, picture: Picture, later_frames: Sequence[Picture] = ()) -> None:
        """`later_frames` are those of an animation that the job examines too."""
        header = picture.origin.header if picture.origin else picture.header()
        self._picture = picture
        self._examined = [picture, *later_frames]
        self._kind = InputKind.of(header)
        self._size = Size(picture.height, picture.width)
        self._surveys: dict[tuple[str, bool], tuple[list[Plane], Examination]] = {}
        self._found: dict[tuple[FaceRestorer, str, bool], Faces | None] = {}

    def result_size(self, config: UpscaleConfig) -> Size:
        return self._result_size(ModelChoice(config))

    def upscaler(self, config: UpscaleConfig) -> Upscaler:
        """The one that the job would choose. Its `explanation` says what auto found."""
        return self._upscaler(ModelChoice(config))

    def part(self, config: UpscaleConfig, top: int, left: int, height: int, width: int) -> Picture:
        """In the result's pixels, and cut off at its edges. It is the job's, within rounding."""
        models = ModelChoice(config)  # Only one, since each reads the whole file of a named model.
        size = self._result_size(models)
        rows, columns = _span(top, height, size.height), _span(left, width, size.width)
        planes, _ = self._survey(config)
        pixels = self._upscaler(models).enlarge_part(self._picture, planes, size, rows, columns)
        if faces := self._faces(models):
            strength = config.faces.face_strength
            pixels = faces.onto_part(pixels, size, rows.start, columns.start, strength)
        return Picture.of(pixels, planes[0].samples, self._picture.metadata)

    def _result_size(self, models: ModelChoice) -> Size:
        return scaled_size(self._size, models.scale_for(self._size))

    def _upscaler(self, models: ModelChoice) -> Upscaler:
        _, examination = self._survey(models.config)
        return models.upscaler(self._kind, models.scale_for(self._size), examination)

    def _survey(self, config: UpscaleConfig) -> tuple[list[Plane], Examination]:
        key = config.alpha, config.wrap
        if key not in self._surveys:
            unwrapped = as_enlarged(self._picture, dataclasses.replace(config, wrap=False))
            examination = examine(as_enlarged(one, config) for one in self._examined)
            self._surveys[key] = planes_of(unwrapped), examination
        return self._surveys[key]

    def _faces(self, models: ModelChoice) -> Faces | None:
        config = models.config
        if not (models.faces and config.faces.face_strength):
            return None
        key = models.faces.restorer, config.alpha, config.wrap
        if key not in self._found:
            self._found[key] = find_faces(self._picture, models)
        return self._found[key]


def _span(start: int, length: int, limit: int) -> slice:
    start = min(max(start, 0), limit - 1)
    return slice(start, min(start + max(length, 1), limit))
