"""The table of feed-forward upscalers."""

import dataclasses
from collections.abc import Callable

import keras

from srtf.config.training import NetworkOptions
from srtf.networks.efficient import build_detail, build_efficient, build_plain
from srtf.networks.scn import build_scn
from srtf.networks.srresnet import build_srresnet


@dataclasses.dataclass(frozen=True)
class UpscalerDesign:
    """How to build a network, and whether it wants luma that is already enlarged."""

    build: Callable[[NetworkOptions], keras.Model]
    takes_upsampled_luma: bool = False


UPSCALERS = {
    "efficient": UpscalerDesign(
        lambda o: build_efficient(o.scale, o.channels, o.filters, o.blocks)
    ),
    "detail": UpscalerDesign(lambda o: build_detail(o.scale, o.channels, o.filters, o.blocks)),
    "plain": UpscalerDesign(lambda o: build_plain(o.scale, o.channels, o.filters, o.blocks)),
    "srresnet": UpscalerDesign(lambda o: build_srresnet(o.scale, o.channels, o.filters, o.blocks)),
    "scn": UpscalerDesign(
        lambda o: build_scn(o.filters, o.n_c, o.iterations), takes_upsampled_luma=True
    ),
}


def reach(model: keras.Model) -> int:
    """An upper bound on how many input pixels away a pixel can change the output."""
    sizes = (getattr(layer, "kernel_size", 1) for layer in model.layers)
    return sum((size if isinstance(size, int) else max(size)) // 2 for size in sizes)
