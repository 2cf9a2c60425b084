"""Scoring saved models: one file for each task's protocol."""

from collections.abc import Callable

from srtf.config.commands import EvaluateConfig
from srtf.errors import look_up
from srtf.evaluation.prediction import evaluate_predictor
from srtf.evaluation.report import Report
from srtf.evaluation.sampling import evaluate_sampler
from srtf.evaluation.translation import evaluate_translator
from srtf.evaluation.upscaling import evaluate_upscaler
from srtf.inference.model_card import read_card
from srtf.inference.shipped import find_model
from srtf.inference.upscaler import BICUBIC

EVALUATORS: dict[str, Callable[[EvaluateConfig], Report]] = {
    "pixel_recursive": evaluate_sampler,
    "pix2pix": evaluate_translator,
    "frame_prediction": evaluate_predictor,
}


def evaluate(config: EvaluateConfig) -> Report:
    if config.model == BICUBIC or (card := read_card(find_model(config.model))).is_upscaler:
        return evaluate_upscaler(config)
    return look_up(EVALUATORS, card.task, "task")(config)
