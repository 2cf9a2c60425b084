"""The output folder of `srtf detect`: its files' names, which of them are its own, and their size.

Only a file that `detect` wrote is ever replaced or deleted. A table is known by its header, the
page by its markup, and a picture or a video by its checksum in the folder's record.
"""

import collections
import contextlib
import csv
import dataclasses
import json
import logging
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from srtf.tasks.frame_prediction.events import Event
from srtf.utils.errors import UserError
from srtf.utils.files import appending, content_hash, write_text, writing
from srtf.utils.protection import OwnKind, check_writable, destination

_log = logging.getLogger(__name__)

BOX_COLUMNS = ("box_x", "box_y", "box_width", "box_height")
_SCORE_COLUMNS = ("frame", "score", "time", "alarm", "kind", *BOX_COLUMNS, "wall_time")
_EVENT_COLUMNS = tuple(field.name for field in dataclasses.fields(Event))
_MEDIA_FOLDERS = ("events", "plots", "heat_maps")
_FIX = "Move that file, or give another --output."

# Of --max_disk_mb. Each table has two files. The rest is for the page and the file being written.
_SCORES_SHARE = 0.15
_EVENTS_SHARE = 0.02
_MEDIA_SHARE = 0.45

_LONGEST_ROW = 4096
_SPARE_RECORD_LINES = 64
# What the encoders put near the start of the pictures and videos in a folder that has no record.
_SIGNATURES = {".jpg": b"JFIF", ".webm": b"Lavf", ".png": b"Matplotlib", ".mp4": b" subme=2 "}


class OutputFolder:
    """Nothing is written until it is `opened`. `most_bytes` is for a source that never ends."""

    def __init__(self, path: Path, most_bytes: float = math.inf) -> None:
        self.path = path
        self.page = path / "report.html"
        self.scores = CsvTable(path / "scores.csv", _SCORE_COLUMNS, _SCORES_SHARE * most_bytes)
        self.events = CsvTable(path / "events.csv", _EVENT_COLUMNS, _EVENTS_SHARE * most_bytes)
        self._record = _MediaRecord(path)
        self._media_kind = OwnKind("picture or video", self._record.vouches_for, _FIX)
        self._most_media_bytes = _MEDIA_SHARE * most_bytes
        self._deletable: dict[Path, int] = {}  # Their sizes, oldest first.
        self._media_bytes = 0

    def plot_of(self, video: str) -> Path:
        return self.path / "plots" / f"{video}.png"

    def heat_map_of(self, video: str, first_frame: int | None = None) -> Path:
        """A live source's comes in parts, so that the oldest can be deleted."""
        part = "" if first_frame is None else f"_{first_frame}"
        return self.path / "heat_maps" / f"{video}{part}.mp4"

    def picture_of(self, video: str, event: Event) -> Path:
        """Several events of the scene may peak in one frame."""
        is_of_scene = event.kind not in ("motion", "appearance")
        which = f"_{event.kind}_{event.box_x}_{event.box_y}" if is_of_scene else ""
        return self.path / "events" / f"{video}_{event.peak_frame}{which}.jpg"

    def clip_of(self, video: str, event: Event) -> Path:
        return self.picture_of(video, event).with_suffix(".webm")

    def check(self, media: Sequence[Path], other_outputs: Iterable[Path]) -> None:
        """Raises UserError unless the tables, the page and these `media` files may be written."""
        for folder in (self.path, *(self.path / name for name in _MEDIA_FOLDERS)):
            if folder.exists() and not folder.is_dir():
                raise UserError(f"{folder}: this is a file, where a folder is needed. {_FIX}")
        self.scores.check()
        self.events.check()
        check_writable(self.page, _PAGE_KIND)
        check_writable(self._record.path, _RECORD_KIND)
        if not self._record.path.is_file():
            self._record.adopt(self._media_named_by_tables())
        for path in media:
            check_writable(path, self._media_kind)
        own = [*self.scores.paths, *self.events.paths, self.page, self._record.path, *media]
        _check_distinct([*own, *other_outputs])

    @contextlib.contextmanager
    def opened(self, append: bool) -> Iterator[None]:
        self._record.save()  # First, since it may rest on tables that are about to be replaced.
        with contextlib.closing(self.scores), contextlib.closing(self.events):
            self.scores.open(append)
            self.events.open(append)
            yield

    def write_page(self, html: str) -> None:
        write_text(self.page, html.encode(errors="replace").decode(), _PAGE_KIND)

    def may_write(self, path: Path) -> bool:
        """For a picture or video whose name was not known at the start. If not, it says why."""
        try:
            check_writable(path, self._media_kind)
        except UserError as error:
            _log.warning("%s It is left as it is.", error)
            self._record.forget(path)
            return False
        return True

    def add(self, path: Path) -> None:
        """Notes a picture or video that was just written, and deletes old ones to make room."""
        self._record.add(path)
        if path.parent.name != "plots":
            self._count(path)

    def has(self, path: Path) -> bool:
        return path in self._record and path.is_file()

    def count_earlier_media(self, video: str) -> None:
        """What earlier runs on this live source left takes up room too, and is deleted first."""
        earlier = [
            path
            for folder in ("events", "heat_maps")
            for path in (self.path / folder).glob(f"{video}_[0-9]*")
            if self.has(path)
        ]
        for path in sorted(earlier, key=os.path.getmtime):
            self._count(path)

    def _count(self, path: Path) -> None:
        size = path.stat().st_size
        self._media_bytes += size - self._deletable.pop(path, 0)
        self._deletable[path] = size
        while self._media_bytes > self._most_media_bytes:
            oldest = next(iter(self._deletable))
            self._media_bytes -= self._deletable.pop(oldest)
            try:
                if _is_replaceable(oldest, self._media_kind):
                    oldest.unlink(missing_ok=True)
            except OSError as error:  # Windows, while a player has it open. The next run tries too.
                _log.warning("%s: cannot be deleted (%s).", oldest, error.strerror)
            else:
                self._record.forget(oldest)

    def _media_named_by_tables(self) -> list[Path]:
        """The migration of a folder without a record. A file must also look like `detect`'s."""
        videos = {row["video"] for row in self.scores.rows()}
        named = {self.plot_of(video) for video in videos}
        named |= {self.heat_map_of(video) for video in videos}
        for path in self.path.glob("heat_maps/*"):
            part = re.fullmatch(r"(live|stdin)_\d+\.mp4", path.name)
            if part and part[1] in videos:
                named.add(path)
        for row in self.events.rows():
            with contextlib.suppress(TypeError, ValueError):
                event = Event.from_row(row)
                named |= {self.picture_of(row["video"], event), self.clip_of(row["video"], event)}
        present = [path for name in _MEDIA_FOLDERS for path in (self.path / name).rglob("*")]
        return [p for p in present if p in named and _SIGNATURES[p.suffix] in _start_of(p)]


class CsvTable:
    """Rows reach the file at once, so another program can follow it.

    A file that grows past `most_bytes` becomes NAME.1.csv, and a new one is begun.
    """

    def __init__(self, path: Path, columns: Sequence[str], most_bytes: float) -> None:
        self.path = path
        self._older = path.with_suffix(".1.csv")
        self.paths = (self._older, path)
        self._columns = ["video", *columns]
        self._most_bytes = most_bytes
        self._kind = OwnKind("table", self._is_own, _FIX)
        self._file = contextlib.ExitStack()

    def check(self) -> None:
        check_writable(self.path, self._kind)
        if self._most_bytes < math.inf:
            check_writable(self._older, self._kind)

    def rows(self) -> Iterator[dict[str, str]]:
        """The whole rows that other runs wrote, oldest first."""
        for path in filter(self._is_own, self.paths):
            with path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
                for row in csv.DictReader(line for line in file if line.endswith("\n")):
                    yield row | {"video": _from_spreadsheet_text(row["video"])}

    def open(self, append: bool) -> None:
        self.check()
        with writing(self.path):
            if append and self.path.is_file():
                _cut_torn_row(self.path)
            if not append and self._is_own(self._older) and _is_replaceable(self._older):
                self._older.unlink()
        self._open(append)

    def add(self, video: str, cells: Sequence[object]) -> None:
        if self._bytes > self._most_bytes:
            self._begin_new_file()
        self._bytes += self._writer.writerow([_as_spreadsheet_text(video), *cells])

    def close(self) -> None:
        self._file.close()

    def _open(self, append: bool) -> None:
        file = self._file.enter_context(appending(self.path, anew=not append))
        self._writer = csv.writer(file, lineterminator="\n")
        self._bytes = self.path.stat().st_size
        if not self._bytes:
            self._bytes = self._writer.writerow(self._columns)

    def _begin_new_file(self) -> None:
        self.close()
        try:
            self.check()
            self.path.replace(self._older)
        except (OSError, UserError) as error:  # On Windows, another program may have it open.
            _log.warning("%s: cannot be renamed, so it grows on. %s", self.path, error)
            self._open(append=True)
            self._bytes = int(0.9 * self._most_bytes)  # The next try is in a while.
        else:
            self._open(append=False)

    def _is_own(self, path: Path) -> bool:
        return _start_of(path).startswith(",".join(self._columns).encode() + b"\n")


class _MediaRecord:
    """The checksum of each picture and video that `detect` wrote, as lines of JSON."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / ".srtf-detect.jsonl"
        self._folder = folder
        self._checksums: dict[str, str] = {}
        self._lines = 0
        if _RECORD_KIND.recognizes(self.path):
            for line in self.path.read_bytes().splitlines():
                with contextlib.suppress(KeyError, TypeError, ValueError):  # A torn line.
                    entry = json.loads(line)
                    if (folder / entry["file"]).is_file():
                        self._checksums[entry["file"]] = entry["sha256"]

    def __contains__(self, path: Path) -> bool:
        return self._name_of(path) in self._checksums

    def vouches_for(self, path: Path) -> bool:
        """A file that someone has changed since is theirs."""
        return path in self and self._checksums[self._name_of(path)] == content_hash(path)

    def adopt(self, paths: Iterable[Path]) -> None:
        self._checksums |= {self._name_of(path): content_hash(path) for path in paths}

    def add(self, path: Path) -> None:
        self.adopt([path])
        if self._lines > 2 * len(self._checksums) + _SPARE_RECORD_LINES:
            self.save()
            return
        with appending(self.path) as file:
            file.write(self._line(self._name_of(path)))
        self._lines += 1

    def forget(self, path: Path) -> None:
        self._checksums.pop(self._name_of(path), None)

    def save(self) -> None:
        write_text(self.path, "".join(map(self._line, self._checksums)), _RECORD_KIND)
        self._lines = len(self._checksums)

    def _line(self, name: str) -> str:
        return json.dumps({"file": name, "sha256": self._checksums[name]}) + "\n"

    def _name_of(self, path: Path) -> str:
        return path.relative_to(self._folder).as_posix()


def _start_of(path: Path) -> bytes:
    """Empty unless it is a file that can be read."""
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(2048)
    return b""


def _is_page(path: Path) -> bool:
    start = _start_of(path)
    return b"<title>Unusual moments</title>" in start and b"default-src 'none'" in start


_PAGE_KIND = OwnKind("page", _is_page, _FIX)
_RECORD_KIND = OwnKind("record", lambda path: _start_of(path).startswith(b'{"file": '), _FIX)


def _is_replaceable(path: Path, kind: OwnKind | None = None) -> bool:
    try:
        check_writable(path, kind)
    except UserError:
        return False
    return True


def _check_distinct(outputs: Iterable[Path]) -> None:
    uses = collections.Counter(map(destination, outputs))
    for path, count in uses.items():
        if count > 1:
            raise UserError(f"{path}: two outputs would go to this file. Give one another name.")


def _cut_torn_row(path: Path) -> None:
    """A power cut may have left half a row."""
    with path.open("rb+") as file:
        size = file.seek(0, os.SEEK_END)
        start = file.seek(max(size - _LONGEST_ROW, 0))
        file.truncate(start + file.read().rfind(b"\n") + 1)


def _is_formula(text: str) -> bool:
    return text.lstrip(" ").startswith(tuple("=+-@\t\r\n"))


def _as_spreadsheet_text(name: str) -> str:
    """A spreadsheet would run a name like "=1+1"."""
    return "'" + name if _is_formula(name) else name


def _from_spreadsheet_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell
