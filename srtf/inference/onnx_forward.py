"""Running an ONNX file on the CPU. ONNX Runtime starts in a fraction of TensorFlow's time."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

Forward = Callable[[np.ndarray], np.ndarray]  # From one batch of images to another.

INPUT, OUTPUT = "input", "output"


def onnx_forward(path: Path) -> Forward:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It would report each use to its makers.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    if hasattr(os, "sched_getaffinity"):  # By itself it counts cores that a container may not use.
        options.intra_op_num_threads = len(os.sched_getaffinity(0))
    # Idle threads would spin, and take the cores from decoding and encoding.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.enable_mem_pattern = False  # It would keep a plan for each size of tile.
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda images: session.run(None, {INPUT: images})[0]
