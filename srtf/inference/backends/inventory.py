"""The devices and back ends that srtf finds, for `srtf models --devices` and for bug reports."""

import dataclasses
import importlib.metadata
import platform

from srtf.inference.backends.gpu import chosen_gpu, tensorflow_has_the_gpu
from srtf.inference.backends.gpu_probe import GpuError, webgpu_adapters
from srtf.inference.backends.winograd.machine_code import this_target
from srtf.model_io.onnx.session import import_onnx_runtime
from srtf.utils import devices
from srtf.utils.processor import describe_processor
from srtf.utils.version import VERSION

_PACKAGES = ("numba", "llvmlite", "onnxruntime-ep-webgpu", "wgpu", "tensorflow")


@dataclasses.dataclass(frozen=True)
class Inventory:
    system: str
    processor: str
    gpus: list[str]
    default_device: str
    kernel_target: str
    providers: list[str]
    versions: dict[str, str]

    def __str__(self) -> str:
        versions = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        rows = {
            "System": self.system,
            "Processor": self.processor,
            "GPUs": "; ".join(self.gpus) or "none",
            "By default": self.default_device,
            "Winograd for": self.kernel_target,
            "ONNX Runtime": ", ".join(self.providers),
            "Versions": versions,
        }
        return "\n".join(f"{name + ':':<14}{value}" for name, value in rows.items())


def take_inventory() -> Inventory:
    runtime = import_onnx_runtime()
    versions = {"srtf": VERSION, "onnxruntime": runtime.__version__}
    return Inventory(
        system=f"{platform.platform()}, Python {platform.python_version()}",
        processor=describe_processor(),
        gpus=_gpus(),
        default_device=_default_device(),
        kernel_target=_kernel_target(),
        providers=runtime.get_available_providers(),
        versions=versions | {name: _version(name) for name in _PACKAGES},
    )


def _gpus() -> list[str]:
    try:
        return [f"gpu:{g.number} {g.name} ({g.kind})" for g in webgpu_adapters(again=True)]
    except GpuError as error:
        return [f"there is graphics hardware, but {error}"]


def _default_device() -> str:
    if tensorflow_has_the_gpu():
        return f"{devices.device()} in TensorFlow"
    gpu = chosen_gpu()
    return gpu.name if gpu else "the CPU"


def _kernel_target() -> str:
    try:
        return this_target().processor
    except OSError as error:
        return str(error)


def _version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "absent"
