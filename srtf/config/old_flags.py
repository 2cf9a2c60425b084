"""The flags of the TF1 programs that srtf succeeds, and what they mean here."""

from collections.abc import Collection, Mapping
from typing import Any

_RENAMED = {
    "imgs_list_path": "train_data",
    "path_va": "val_data",
    "path_tmp": "train_dir",
    "num_gpus": "num_replicas",
    "n_epochs": "num_epoch",
    "sr": "scale",
}

# Old flags that need more than a new name: their type, and the flag that they decide.
CONVERTED = {
    "mb_size": (int, "batch_size"),
    "use_gpu": (bool, "device"),
    "device_id": (int, "device"),
}


def renamed(known: Collection[str]) -> dict[str, str]:
    """Old name to new name, for a command that has the flags `known`."""
    names = _RENAMED | {"ckpt": "model" if "model" in known else "restore"}
    return {old: new for old, new in names.items() if new in known}


def convert(values: Mapping[str, Any]) -> dict[str, Any]:
    """Replaces the flags in `CONVERTED` by the ones that they decide."""
    converted = {name: value for name, value in values.items() if name not in CONVERTED}
    if "mb_size" in values:
        converted["batch_size"] = values["mb_size"] * values.get("num_replicas", 1)
    if "use_gpu" in values or "device_id" in values:
        gpu = f"gpu:{values.get('device_id', 0)}"
        converted["device"] = gpu if values.get("use_gpu", True) else "cpu"
    return converted
