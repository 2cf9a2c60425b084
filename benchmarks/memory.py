"""The peak memory of `srtf upscale` in the Winograd convolutions, and in ONNX Runtime instead.

python benchmarks/memory.py DATA prints the table. It needs Linux.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from timing import REAL_ESRGAN, photo

from srtf.media.image.writing import write_image

# The process reads its own peak, because the one that `wait` reports includes its parent's.
_PROGRAM = """
import pathlib, re, sys
from srtf.__main__ import main
from srtf.inference import backends

if sys.argv[1] != "winograd":
    backends.winograd_forward = lambda model: None
assert not main(sys.argv[2:])
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


def peak_megabytes(back_end: str, picture: Path, model: str | Path) -> float:
    """Of a second run, which finds its kernel and its converted model in the cache."""
    command = [sys.executable, "-c", _PROGRAM, back_end, "upscale", picture, f"--model={model}"]
    for _ in range(2):
        ran = subprocess.run(
            [*command, "--device=cpu", "--overwrite"], capture_output=True, check=True
        )
    return int(ran.stdout.split()[-1]) * 1024 / 1e6


def main(data: str) -> None:
    models = {name: name for name in ("photo-x2", "fast-x2", "quality-x4")}
    models["realesr-general-x4v3"] = str(Path(data, REAL_ESRGAN))
    print("| Model | Picture | Winograd | ONNX Runtime |\n" + "|---" * 4 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name, model in models.items():
            for width, height in ((128, 128), (1600, 1200)):
                write_image(picture := Path(folder, "picture.png"), photo(height, width))
                ours, other = (peak_megabytes(one, picture, model) for one in ("winograd", "onnx"))
                print(f"| `{name}` | {width}×{height} | {ours:.0f} MB | {other:.0f} MB |")


if __name__ == "__main__":
    main(*sys.argv[1:])
