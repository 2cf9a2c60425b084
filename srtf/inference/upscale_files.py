"""Enlarging image and video files."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from srtf.config.commands import UpscaleConfig
from srtf.inference.file_jobs import Outcome, convert_files, plan_outputs
from srtf.inference.upscaler import Upscaler, load_upscaler
from srtf.media.image_writer import write_image
from srtf.media.images import read_image
from srtf.media.levels import Levels
from srtf.media.metadata import read_metadata
from srtf.media.pictures import side_by_side
from srtf.media.pixels import split_alpha
from srtf.media.resize import resize
from srtf.media.video import VIDEO_SUFFIXES
from srtf.media.video_filter import filter_video


def upscale_files(inputs: Sequence[str], config: UpscaleConfig) -> Outcome:
    plan = plan_outputs(inputs, config.output, videos=True)
    job = _Job(load_upscaler(config.model, config.scale, config.tile), config)
    return convert_files(job.convert, plan, config.output, config.overwrite)


@dataclasses.dataclass(frozen=True)
class _Job:
    upscaler: Upscaler
    config: UpscaleConfig

    def convert(self, source: Path, target: Path) -> None:
        if source.suffix.lower() in VIDEO_SUFFIXES:
            filter_video(source, target, self._enlarge)
            return
        low = read_image(source)
        high = self._enlarge(low, show_progress=True)
        if self.config.compare:
            write_image(target.with_name(f"{target.name}.compare.png"), _compared(low, high))
        down, across = np.divide(high.shape[:2], low.shape[:2]).tolist()
        write_image(target, high, read_metadata(source).enlarged(across, down))

    def _enlarge(self, low: np.ndarray, show_progress: bool = False) -> np.ndarray:
        high = self.upscaler.enlarge(low, self.config.ensemble, show_progress)
        if not (width := self.config.width) or width == high.shape[1]:
            return high
        return resize(high, max(round(len(low) * width / low.shape[1]), 1), width)


def _compared(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    low, high = split_alpha(low)[0], split_alpha(high)[0]
    shown = Levels.of(low).stretched
    return side_by_side({"bicubic": shown(resize(low, *high.shape[:2])), "model": shown(high)})
