"""Train, evaluate and run image-to-image networks. Importing this loads no TensorFlow."""

import os
from typing import Any

from srtf.errors import UserError

__version__ = "0.1.0"
__all__ = ["UserError", "device", "load", "set_device"]


def load(model: str | os.PathLike[str]) -> Any:
    """Opens a model file, a training directory or a shipped model's name.

    Returns:
        A callable from NumPy images to NumPy images of the same type.
    """
    from srtf.inference import runners

    return runners.load(model)


def device() -> str:
    """Returns the device in use, 'cpu' or 'gpu:N'. Unless one was set, a GPU if there is one."""
    from srtf import devices

    return devices.device()


def set_device(name: str) -> str:
    """Selects 'auto', 'cpu', 'gpu' or 'gpu:N' (or 'cuda', 'cuda:N') for models loaded later.

    Raises:
        UserError: if that device is absent.
    """
    from srtf import devices

    return devices.set_device(name)
