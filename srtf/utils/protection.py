"""The one decision of whether a path may be written.

A command runs inside `protecting_inputs`. Whatever finds an input there calls `protect`, and
whatever writes a file calls `check_writable`, as `files.replacing` does for its callers.
"""

import contextlib
import contextvars
import dataclasses
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from srtf.utils.errors import UserError

STANDARD_STREAM = Path("-")  # Standard input as an input, and standard output as an output.
_LONGEST_NAME = 255
WINDOWS_DEVICES = r"con(in\$|out\$)?|prn|aux|nul|(com|lpt)[0-9¹²³]"
# A colon would hide the output inside another file, and nul.png is the device NUL.
_REFUSED_BY_WINDOWS = re.compile(rf'[<>:"|?*]|^({WINDOWS_DEVICES})\.', re.IGNORECASE)

# By device and inode, which all the names and links of a file share.
_inputs = contextvars.ContextVar[dict[tuple[int, int], Path] | None]("inputs", default=None)


@dataclasses.dataclass(frozen=True)
class OwnKind:
    """A kind of file that srtf replaces unasked, since it wrote it: a report, say."""

    name: str
    recognizes: Callable[[Path], bool]
    fix: str = "Give another name, or move that file."


@contextlib.contextmanager
def protecting_inputs() -> Iterator[None]:
    token = _inputs.set({})
    try:
        yield
    finally:
        _inputs.reset(token)


def protect(paths: Iterable[Path]) -> None:
    """Notes files that the command reads. Folders, pipes and missing files are passed over."""
    if (inputs := _inputs.get()) is None:
        return
    for path in paths:
        if identity := _identity(path):
            inputs.setdefault(identity, path.absolute())


def check_writable(path: Path, only_over: OwnKind | None = None) -> None:
    """Raises UserError unless `path` may be written. No flag makes an input writable.

    Args:
        path: the output. A link stands for the file that it leads to.
        only_over: if given, a file that is there must be of this kind, or empty.
    """
    _check_name(path)
    if path == STANDARD_STREAM and (original := input_named_by(Path("/dev/stdout"))):
        raise UserError(f"{original}: this is an input. Redirect the output to another file.")
    if is_stream(path):
        return
    if os.path.isdir(path):
        raise UserError(f"{path}: this is a folder. Give a file's name.")
    if not os.path.exists(path):
        return
    if original := input_named_by(path):
        other_name = "" if original == path.absolute() else f" ({original})"
        raise UserError(
            f"{path}: this is an input{other_name}, and srtf never writes over one. "
            "Give the output another name or folder."
        )
    if only_over and path.stat().st_size and not only_over.recognizes(path):
        raise UserError(f"{path}: it exists, and is no {only_over.name} of srtf's. {only_over.fix}")
    if not os.access(path, os.W_OK):
        raise UserError(f"{path}: it is read-only. Give another name, or allow writing to it.")


def destination(path: Path) -> str:
    """The same for two outputs that would be written to one file."""
    try:
        return os.path.normcase(os.path.realpath(path))
    except OSError:  # Windows takes con.png for its console. `check_writable` will refuse it.
        return str(path)


def input_named_by(path: Path) -> Path | None:
    """The input of which `path` is a name or a link."""
    identity = _identity(path)
    original = (_inputs.get() or {}).get(identity) if identity else None
    # If someone has deleted the input meanwhile, a new file may have its inode.
    return original if original and _identity(original) == identity else None


def is_stream(path: Path) -> bool:
    """Standard output, a named pipe or a device: it is written into, and never replaced."""
    if path == STANDARD_STREAM:
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _check_name(path: Path) -> None:
    if path != STANDARD_STREAM and path.parts[:1] == STANDARD_STREAM.parts:
        raise UserError("-: standard output takes one file, but these are several. Give a folder.")
    if sys.platform == "win32" and (refused := _REFUSED_BY_WINDOWS.search(path.name)):
        raise UserError(
            f"{path}: Windows does not allow {refused[0]!r} there in a name. Give another name."
        )
    # Linux counts bytes, and Windows and macOS count characters.
    length = len(os.fsencode(path.name) if sys.platform == "linux" else path.name)
    if length > _LONGEST_NAME:
        raise UserError(
            f"{path}: this name is too long for a file ({length}, where {_LONGEST_NAME} is the "
            "limit). Shorten the input's name, or give --output a shorter one."
        )


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    # Some network drives on Windows give every file the inode 0.
    return status.st_dev, status.st_ino or hash(os.path.normcase(path.resolve()))
