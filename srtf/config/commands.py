"""The flags of the commands other than `srtf.train`."""

import re
from dataclasses import dataclass
from pathlib import Path

from srtf.config.common import (
    MODEL_HELP,
    PAIR_LAYOUTS,
    SCALE_LIMIT,
    DeviceOptions,
    ReplicaOptions,
    ReportOptions,
)
from srtf.config.options import REQUIRED, Options, group, option
from srtf.errors import UserError
from srtf.limits import PATCH_SIDE


@dataclass(frozen=True)
class MakeH5Config(Options):
    images: Path = option(REQUIRED, "A folder of images, or a list file.")
    output: Path = option(REQUIRED, "The HDF5 file to write.")
    scale: int = option(2, "How far the inputs are reduced.", at_least=1, below=SCALE_LIMIT)
    cw: int = option(56, "Side of a patch.", at_least=1, at_most=PATCH_SIDE)
    stride: int = option(0, "Pixels between patches. 0 is half of --cw.", at_least=0)
    overwrite: bool = option(False, "Replace the output if it exists.")


@dataclass(frozen=True)
class EvalH5Config(Options):
    model: str = option(REQUIRED, f"{MODEL_HELP} A flagfile's --train_dir will do.")
    train_data: Path = option(REQUIRED, "The HDF5 training set.")
    val_data: Path | None = option(None, "The HDF5 validation set.")
    val_fraction: float = option(
        0.0, "Without --val_data, the share of images that was held out.", at_least=0, below=1
    )
    batch_size: int = option(64, "Patches at a time, over all replicas.", at_least=1)
    cropw: int | None = option(None, "Border pixels left out, if not as in training.", at_least=0)
    hardware: ReplicaOptions = group(ReplicaOptions)
    report: ReportOptions = group(ReportOptions)


@dataclass(frozen=True)
class SamplingOptions(Options):
    num_samples: int = option(4, "Pixel-recursive samples for each input.", at_least=1)
    mu: float | None = option(
        None, "Probabilities are raised to this power, if not the model's own.", at_least=0.01
    )
    greedy: bool = option(False, "Take each sub-pixel's likeliest level instead of drawing one.")
    seed: int = option(0, "The same seed gives the same samples.", at_least=0)
    batch_size: int = option(16, "Samples drawn at a time.", at_least=1)


@dataclass(frozen=True)
class SampleConfig(Options):
    output: Path = option(REQUIRED, "The folder for STEM_K.png and STEM_sheet.png.")
    model: str = option("faces-x4", MODEL_HELP)
    overwrite: bool = option(False, "Replace outputs that exist, rather than skip them.")
    sampling: SamplingOptions = group(SamplingOptions)
    hardware: DeviceOptions = group(DeviceOptions)


@dataclass(frozen=True)
class EvaluateConfig(Options):
    model: str = option(REQUIRED, f"{MODEL_HELP} bicubic is the baseline alone.")
    data: Path = option(
        REQUIRED, "The true images (a folder, a list file or one), or normal footage."
    )
    inputs: Path | None = option(None, "Inputs matched by name, in place of bicubic reductions.")
    scale: int | None = option(None, "The scale, for bicubic.", at_least=1, below=SCALE_LIMIT)
    jpeg_quality: int = option(
        0, "Upscalers: save the inputs as JPEG at this quality. 0 is off.", at_least=0, at_most=100
    )
    color: str = option("luma", "What PSNR and SSIM compare.", choices=("luma", "rgb"))
    shave: int | None = option(None, "Border pixels left out, if not the scale.", at_least=0)
    pictures: Path | None = option(None, "Write side-by-side pictures into this folder.")
    pair_layout: str | None = option(
        None, "pix2pix: the input's half, if not as in training.", choices=PAIR_LAYOUTS
    )
    feature_network: str = option(
        "auto",
        "The network of the perceptual figures. auto has them for adversarial models only.",
        choices=("auto", "none", "resnet18", "resnet50"),
    )
    feature_weights: Path | None = option(None, "Its weights, in place of a download.")
    sampling: SamplingOptions = group(SamplingOptions)
    hardware: DeviceOptions = group(DeviceOptions)
    report: ReportOptions = group(ReportOptions)


@dataclass(frozen=True)
class TranslateConfig(Options):
    output: Path = option(REQUIRED, "A folder, or for one input image a file name.")
    model: str = option(REQUIRED, MODEL_HELP)
    pair_layout: str | None = option(
        None, "The inputs are side-by-side pairs: translate this half.", choices=PAIR_LAYOUTS
    )
    seed: int = option(0, "For a model that keeps its dropout: which variation.", at_least=0)
    overwrite: bool = option(False, "Replace outputs that exist, rather than skip them.")
    hardware: DeviceOptions = group(DeviceOptions)


@dataclass(frozen=True)
class UpscaleConfig(Options):
    output: Path | None = option(
        None, "A folder, or for one input a file name. By default NAME_x2 beside each input."
    )
    model: str = option("", f"{MODEL_HELP} bicubic works too. By default one that suits each file.")
    scale: float | None = option(
        None,
        "By default the model's, or 2. Any number, unless it contradicts --model.",
        at_least=1,
        below=SCALE_LIMIT,
    )
    width: int = option(0, "The output's width, in place of --scale.", at_least=0, at_most=100_000)
    ensemble: bool = option(False, "Average over the eight flips and turns; eight times as slow.")
    compare: bool = option(False, "Also write each image beside bicubic's, as NAME.compare.png.")
    tile: int = option(
        0, "Side of the input tiles, which bounds memory. 0 suits the model.", at_least=0
    )
    overwrite: bool = option(False, "Replace outputs that exist, rather than skip them.")
    hardware: DeviceOptions = group(DeviceOptions)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width and self.scale:
            raise UserError("--width and --scale both set the output's size. Give one of them.")


@dataclass(frozen=True)
class ExportConfig(Options):
    model: str = option(REQUIRED, MODEL_HELP)
    format: str = option(REQUIRED, "What to write.", choices=("saved_model", "tflite", "onnx"))
    output: Path = option(REQUIRED, "The file, or a SavedModel's folder. PATH.json describes it.")
    precision: str = option(
        "float32", "tflite: the type of the weights.", choices=("float32", "float16", "int8")
    )
    calibration_data: Path | None = option(
        None, "Data like the model's --train_data. int8 needs it, and the check uses it."
    )
    input_size: str = option(
        "", "A fixed HEIGHTxWIDTH, and a batch of one. By default all are free."
    )
    io_type: str = option(
        "float32", "Images in and out: in [0, 1], or 0 to 255.", choices=("float32", "uint8")
    )
    rgb: bool = option(False, "Make a one-channel upscaler take and give RGB.")
    overwrite: bool = option(False, "Replace the output if it exists.")
    report: ReportOptions = group(ReportOptions)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.fixed_size()
        if self.precision != "float32" and self.format != "tflite":
            raise UserError(f"--precision={self.precision} needs --format=tflite. Change either.")
        if self.precision == "int8" and not self.calibration_data:
            raise UserError("--precision=int8 needs typical images. Give --calibration_data.")

    def fixed_size(self) -> tuple[int, int] | None:
        if not self.input_size:
            return None
        match = re.fullmatch(r"([1-9]\d{0,3})(?:[x,]([1-9]\d{0,3}))?", self.input_size)
        if not match:
            raise UserError(f"--input_size={self.input_size} is no size. Write it as 360x640.")
        return int(match[1]), int(match[2] or match[1])


@dataclass(frozen=True)
class DetectConfig(Options):
    output: Path = option(REQUIRED, "The folder for scores.csv, events.csv and report.html.")
    model: str = option(REQUIRED, MODEL_HELP)
    labels: Path | None = option(None, "The abnormal frames: .mat, .npy, CSV, JSON or a folder.")
    calibrate: Path | None = option(None, "Normal footage on which to set the threshold anew.")
    false_alarm_rate: float | None = option(
        None,
        "The share of normal frames that may be alarms, if not the model's.",
        at_least=0,
        below=1,
    )
    threshold: float | None = option(None, "The alarm threshold, outright.", at_least=0)
    save_model: Path | None = option(None, "Write the model with its new calibration to this file.")
    mask: Path | None = option(None, "A picture that is white, on black, where to ignore.")
    frame_rate: float | None = option(
        None, "Frames a second, if not the video's own or else the model's.", at_least=1e-6
    )
    event_gap: float = option(1.0, "Alarms this many seconds apart are one event.", at_least=0)
    heat_map: bool = option(False, "Also write each video with its errors in red.")
    overwrite: bool = option(False, "Replace results that exist.")
    hardware: DeviceOptions = group(DeviceOptions)
    report: ReportOptions = group(ReportOptions)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.save_model and self.save_model.suffix != ".keras":
            raise UserError(f"{self.save_model}: a model's name must end in .keras. Rename it.")
        if self.save_model and self.save_model.exists() and not self.overwrite:
            raise UserError(f"{self.save_model}: it exists. Give --overwrite, or another name.")
