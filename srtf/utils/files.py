"""Reading text and writing files so that a crash leaves the old file whole."""

import codecs
import contextlib
import errno
import hashlib
import itertools
import json
import math
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import filelock

from srtf.utils import limits
from srtf.utils.errors import UserError
from srtf.utils.protection import (
    STANDARD_STREAM,
    WINDOWS_DEVICES,
    OwnKind,
    check_writable,
    is_stream,
    protect,
)

_PARTIAL = re.compile(r"\.(.*)\.(\d+)\.partial(\.\w+)?")
_LOCK = "srtf-lock"
_STEM_BYTES = 200  # A name may have 255.
_ROOM_FOR_ENDINGS = 40  # Such as _fit1920x1080-2.
_LONGEST_SUFFIX = 12
_RENAME_PAUSES = (0.05, 0.2, 0.75, 2.0)  # In seconds.


@contextlib.contextmanager
def replacing(path: Path, only_over: OwnKind | None = None) -> Iterator[Path]:
    """Yields a hidden name, which becomes `path` on success. See `check_writable` for `only_over`.

    A link stays, and its file is replaced. A pipe is given the bytes once they are whole.
    """
    check_writable(path, only_over)
    with writing(path), _into_stream(path) if is_stream(path) else _renamed(path) as partial:
        yield partial


@contextlib.contextmanager
def _renamed(path: Path) -> Iterator[Path]:
    real = Path(os.path.realpath(path))
    partial = hidden_beside(real.with_suffix(path.suffix), f"{os.getpid()}.partial")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        if real.exists():  # A private file stays private.
            shutil.copymode(real, partial)
        _rename(partial, real)
    finally:
        partial.unlink(missing_ok=True)


def _rename(old: Path, new: Path) -> None:
    """Windows refuses while either is open, as it is for a moment in a virus scanner."""
    if sys.platform == "win32":
        for pause in _RENAME_PAUSES:
            try:
                old.replace(new)
                return
            except PermissionError:
                time.sleep(pause)
    old.replace(new)


@contextlib.contextmanager
def _into_stream(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield (partial := Path(folder) / path.name)
        with partial.open("rb") as written, opened_stream(path) as stream:
            shutil.copyfileobj(written, stream)


@contextlib.contextmanager
def opened_stream(path: Path) -> Iterator[IO[bytes]]:
    """Standard output, a named pipe or a device, for writing."""
    try:
        if path == STANDARD_STREAM:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        else:
            with path.open("wb") as stream:
                yield stream
    except OSError as error:
        if is_broken_pipe(error):
            raise BrokenPipeError from error
        raise


def is_broken_pipe(error: BaseException | None) -> bool:
    """Whether a pipe's reader has gone. Windows calls that an invalid argument."""
    if isinstance(error, BrokenPipeError):
        return True
    is_invalid_argument = isinstance(error, OSError) and error.errno == errno.EINVAL
    return sys.platform == "win32" and is_invalid_argument and not getattr(error, "filename", None)


@contextlib.contextmanager
def appending(path: Path, anew: bool = False) -> Iterator[IO[str]]:
    """A log, whose every line reaches the file at once."""
    check_writable(path)
    mode = "w" if anew else "a"
    with writing(path), path.open(mode, 1, "utf-8", "surrogateescape", newline="") as log:
        yield log


@contextlib.contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Locks a folder against other processes. The system unlocks it even after `kill -9`."""
    lock = filelock.FileLock(folder / ".lock", blocking=False)
    with writing(folder / ".lock"):
        try:
            lock.acquire()
        except filelock.Timeout as error:
            raise UserError(
                f"{folder}: another process is training in it. Stop that one, or give another "
                "--train_dir."
            ) from error
    try:
        yield
    finally:
        lock.release()


def remove_partial_files(folder: Path) -> None:
    """Removes what `replacing` left when its process was killed. Hold the folder's lock."""
    for path in folder.rglob(".*.partial*"):
        if _PARTIAL.fullmatch(path.name) and not _has_own_lock(path.parent, folder):
            path.unlink(missing_ok=True)


@contextlib.contextmanager
def locking(path: Path) -> Iterator[None]:
    """Waits until no other process is making `path`, and keeps others from it meanwhile."""
    with writing(path), _locked(hidden_beside(path, _LOCK), blocking=True):
        yield


def remove_abandoned_files(folder: Path) -> None:
    """Removes what killed processes left of `locking` and `replacing`. Others may be at work."""
    partials = [found for p in folder.glob(".*.partial*") if (found := _PARTIAL.fullmatch(p.name))]
    lock_of = {found: folder / f".{found[1]}.{_LOCK}{found[3] or ''}" for found in partials}
    locks = set(folder.glob(f".*.{_LOCK}*"))
    # A lock is the better proof, since a process in another container may have any number.
    for lock in locks:
        with contextlib.suppress(OSError), _locked(lock, blocking=False):  # Timeout is one.
            for found in partials:
                if lock_of[found] == lock:
                    (folder / found[0]).unlink(missing_ok=True)
    for found in partials:
        if lock_of[found] not in locks and not _is_running(int(found[2])):
            with contextlib.suppress(OSError):
                (folder / found[0]).unlink()


def set_aside(path: Path) -> Path:
    """Renames a damaged file, from which someone may yet save something."""
    with writing(path):
        return path.replace(path.with_name(f"{path.name}.damaged"))


def write_text(path: Path, text: str, only_over: OwnKind | None = None) -> None:
    with replacing(path, only_over) as partial:
        partial.write_text(text, encoding="utf-8")


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON: an infinite PSNR becomes null, which every parser accepts."""

    def strict(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: strict(entry) for key, entry in item.items()}
        if isinstance(item, list | tuple):
            return [strict(entry) for entry in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    return json.dumps(strict(value), indent=indent, ensure_ascii=False)


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(limits.TEXT_BYTES + 1)
        if len(raw) > limits.TEXT_BYTES:
            raise UserError(f"{path}: it is over {limits.TEXT_BYTES:,} bytes. Give a text file.")
        is_utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = raw.decode("utf-16" if is_utf16 else "utf-8-sig")
    except OSError as error:
        raise cannot_read(path, error) from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from error
    if "\0" in text:
        raise UserError(f"{path}: this is not UTF-8 text. Save it as UTF-8.")
    return text


def read_lines(path: Path) -> list[tuple[int, str]]:
    """Returns the numbered, stripped lines of a text file, without blanks and # comments."""
    protect([path])
    lines = enumerate((line.strip() for line in read_text(path).splitlines()), start=1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def typed_path(text: str) -> Path:
    """A path as someone typed it, perhaps on Windows."""
    return Path(os.path.expanduser(text if os.path.exists(text) else text.replace("\\", "/")))


def safe_name(name: str) -> str:
    """A stranger's name for a file, as one that is visible and allowed on every system."""
    allowed = re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*]', "_", name).strip(". ")
    stem, suffix = os.path.splitext(allowed)
    if len(suffix) > _LONGEST_SUFFIX:
        stem, suffix = allowed, ""
    stem = stem.encode(errors="replace")[: _STEM_BYTES - _ROOM_FOR_ENDINGS].decode(errors="ignore")
    if not stem or re.fullmatch(WINDOWS_DEVICES, stem.partition(".")[0].rstrip(), re.IGNORECASE):
        stem = f"_{stem}"
    return (stem + suffix).rstrip(". ")


def numbered(path: Path) -> Iterator[Path]:
    """The names to try when that of `path` is taken: a-2.png, a-3.png and so on."""
    return (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))


def encodable(text: object) -> str:
    """It may hold a file's name, which need not be UTF-8."""
    return str(text).encode(errors="backslashreplace").decode()


def unquote(text: str) -> str:
    """Removes one pair of enclosing quotes, as a shell would."""
    is_quoted = len(text) >= 2 and text[0] == text[-1] and text[0] in "\"'"
    return text[1:-1] if is_quoted else text


def cannot_read(path: Path, error: OSError) -> UserError:
    return UserError(
        f"{path}: cannot be read ({error.strerror}). Check the path and its permissions."
    )


def cannot_write(path: Path, cause: object) -> UserError:
    return UserError(
        f"{path}: cannot be written ({cause}). Check the path, its permissions and the free space."
    )


def content_hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise cannot_read(path, error) from error


def hidden_beside(path: Path, mark: str) -> Path:
    """The suffix stays last because Keras and Pillow choose the format by it."""
    stem = os.fsencode(path.stem)[:_STEM_BYTES].decode(errors="ignore")
    return path.with_name(f".{stem}.{mark}{path.suffix}")


@contextlib.contextmanager
def _locked(path: Path, blocking: bool) -> Iterator[None]:
    with filelock.FileLock(path, blocking=blocking):
        try:
            yield
        finally:  # filelock notices if the file that it waited for is gone. Windows removes it.
            with contextlib.suppress(OSError):
                path.unlink()


def _is_running(process: int) -> bool:
    import psutil

    return process < 2**31 and psutil.pid_exists(process)


def _has_own_lock(inner: Path, outer: Path) -> bool:
    """Whether `inner` belongs to another run, which lies inside `outer`."""
    return inner != outer and ((inner / ".lock").exists() or _has_own_lock(inner.parent, outer))


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Makes the folder for `path`, and turns a failure inside into a message."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except BrokenPipeError:  # That is standard output, and no fault of this file.
        raise
    except OSError as error:
        raise cannot_write(path, error.strerror or error) from error
