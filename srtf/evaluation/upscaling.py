"""The figures of an upscaler, or of another tool's results, on whole images, beside bicubic's."""

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from srtf import metrics
from srtf.data.listing import report_skipped
from srtf.evaluation.options import EvaluateConfig, parse_metrics
from srtf.evaluation.outputs import StoredResults
from srtf.evaluation.perceptual import FeatureMetrics
from srtf.evaluation.protocol import PicturePair, Protocol, Scorer, list_set
from srtf.evaluation.report import Report
from srtf.inference.loading import load_upscaler
from srtf.inference.passes import Pass
from srtf.inference.upscaler import Upscaler
from srtf.jobs.denoising import with_denoising
from srtf.media.image.picture import Picture
from srtf.media.image.sheets import side_by_side
from srtf.media.image.writing import write_image
from srtf.utils.errors import UserError
from srtf.utils.progress import with_progress

# The model's columns of each group come before the baseline's.
_COLUMN_GROUPS = (("psnr", "ssim"), ("lpips",), ("niqe",))


def score_upscaler(upscaler: Upscaler, pairs: Iterable[PicturePair], scorer: Scorer) -> Report:
    """The figures that `srtf evaluate` gives a model, without the baseline's. Training uses it."""
    rows = {}
    for pair in pairs:
        (rows[str(pair.file.name)],) = scorer(pair.target, [upscaler(pair.low)])
    return Report("", rows, {})


def evaluate_upscaler(config: EvaluateConfig) -> Report:
    upscaler = load_upscaler(config.model, config.scale).adjusted(ensemble=config.ensemble)
    scoring = _SetScoring(config, upscaler.scale)
    for pair in scoring.pairs():
        adjusted = with_denoising(upscaler, config.model, config.denoise, Picture.of(pair.low))
        scoring.add(pair, adjusted(pair.low))
    description = scoring.protocol.description(config.inputs)
    if config.denoise and upscaler.card:
        description += f"; enlarged with --denoise={config.denoise}"
    if config.ensemble:
        description += "; each result is the mean over eight flips and turns"
    return scoring.report(description)


def evaluate_outputs(config: EvaluateConfig, folder: Path, scale: int) -> Report:
    if folder == config.data:  # Pictures that are scored as they are have nothing to beat.
        config = dataclasses.replace(config, with_baseline=False)
    scoring = _SetScoring(config, scale)
    results = StoredResults(folder, config.data, scoring.files)
    problems = []
    for pair in scoring.pairs():
        try:
            output = results.result_for(pair, scale)
        except UserError as error:
            problems.append(str(error))
        else:
            scoring.add(pair, output)
    report_skipped(folder, problems, remaining=len(scoring.rows))
    return scoring.report(scoring.protocol.description(None, "results as they were stored"))


class _SetScoring:
    """Gives out a set's pairs, and takes a result for each."""

    def __init__(self, config: EvaluateConfig, scale: int) -> None:
        names = parse_metrics(config.metrics)
        self.protocol = Protocol(config.protocol, scale, names, config.seed, config.no_reference)
        self.files = list_set(config.data, config.inputs, config.no_reference)
        self.rows: dict[str, dict[str, float]] = {}
        self._config = config
        self._scorer = Scorer(self.protocol)
        self._features = FeatureMetrics(config)
        self._bicubic = Upscaler([Pass(scale)])
        self._errors: list[list[float]] = []
        self._pixels: list[int] = []

    def pairs(self) -> Iterator[PicturePair]:
        return self.protocol.pairs(with_progress(self.files, "images"), self._config.data)

    def add(self, pair: PicturePair, output: np.ndarray) -> None:
        outputs = [output]
        if self._config.with_baseline:
            outputs.append(self._bicubic(pair.low))
        row = _in_columns(*self._scorer(pair.target, outputs))
        if pair.target is not None:
            row |= self._features.compare(pair.target, output)
            compared = [self.protocol.compared(pair.target, image) for image in outputs]
            self._errors.append([metrics.mse(*both) for both in compared])
            self._pixels.append(compared[0][0].size)
        self.rows[str(pair.file.name)] = row
        if folder := self._config.pictures:
            bicubic = outputs[1] if self._config.with_baseline else self._bicubic(pair.low)
            panels = {"bicubic": bicubic, "model": output}
            if pair.target is not None:
                panels["original"] = pair.target
            write_image(folder / f"{pair.file.name}.compare.png", side_by_side(panels))

    def report(self, description: str) -> Report:
        totals = {}
        if "psnr" in self.protocol.metrics and self._config.with_baseline:
            model, baseline = np.average(self._errors, axis=0, weights=self._pixels)
            totals["total test PSNR"] = metrics.psnr_from_mse(model)
            totals["total baseline PSNR"] = metrics.psnr_from_mse(baseline)
            description += "; totals pool the squared error"
        skipped = len(self.files) - len(self.rows)
        return Report(f"{description}.", self.rows, totals | self._features.totals(), skipped)


def _in_columns(
    model: dict[str, float], baseline: dict[str, float] | None = None
) -> dict[str, float]:
    row: dict[str, float] = {}
    for group in _COLUMN_GROUPS:
        for prefix, figures in (("", model), ("bicubic_", baseline or {})):
            row |= {prefix + name: figures[name] for name in group if name in figures}
    return row
