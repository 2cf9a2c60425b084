"""What became of each file of a batch."""

import collections
import dataclasses
import enum
from pathlib import Path
from typing import Any, NamedTuple

from srtf.utils.files import encodable


class Status(enum.StrEnum):
    done = enum.auto()
    planned = enum.auto()
    up_to_date = enum.auto()
    unrecorded = enum.auto()
    earlier_result = enum.auto()
    conflict = enum.auto()
    not_started = enum.auto()
    cancelled = enum.auto()
    failed = enum.auto()

    @property
    def words(self) -> str:
        return _WORDS.get(self, self.value)


_WORDS = {
    Status.planned: "to do",
    Status.up_to_date: "there already",
    Status.unrecorded: "skipped without a record",
    Status.earlier_result: "left out as srtf's own",
    Status.conflict: "made differently",
    Status.not_started: "not started",
}


class Size(NamedTuple):
    height: int
    width: int


@dataclasses.dataclass(frozen=True)
class Result:
    """What became of one input.

    Attributes:
        input: the file, or the folder of frames.
        output: None if the input was given no output.
        status: such as "done" or "failed".
        message: the cause of a failure or a conflict.
        model: the name of the model, or of several that ran in turn, joined by +.
        input_size: the height and the width, if the input could be read.
        output_size: the same of the output.
        denoise: what --denoise=auto found and chose, in a few words.
        faces: how many --face_model changed, in all frames and pages. None if it did not run.
        notices: what the user should know, such as what the output cannot hold.
    """

    input: Path
    output: Path | None
    status: Status
    message: str = ""
    model: str | None = None
    input_size: Size | None = None
    output_size: Size | None = None
    denoise: str | None = None
    faces: int | None = None
    notices: list[str] = dataclasses.field(default_factory=list)

    @property
    def is_error(self) -> bool:
        return self.status in (Status.failed, Status.conflict)

    def figures(self) -> dict[str, Any]:
        """Its entry in --json."""
        return {
            "input": encodable(self.input),
            "output": self.output and encodable(self.output),
            "status": self.status.value,
            "message": encodable(self.message),
            "model": self.model and encodable(self.model),
            "input_size": self.input_size and self.input_size._asdict(),
            "output_size": self.output_size and self.output_size._asdict(),
            "denoise": self.denoise,
            "faces": self.faces,
            "notices": [encodable(notice) for notice in self.notices],
        }

    def __str__(self) -> str:
        arrow = f" -> {self.output}" if self.output else ""
        denoise = f" ({self.denoise})" if self.denoise else ""
        noun = "face" if self.faces == 1 else "faces"
        faces = "" if self.faces is None else f", {self.faces} {noun} changed"
        return f"{self.input}{arrow}: {self.status.words}{denoise}{faces}"


@dataclasses.dataclass(frozen=True)
class BatchSummary:
    """The results of one command, and by suffix the files of other kinds that it passed over."""

    output: str
    results: list[Result]
    passed_over: collections.Counter[str]

    @property
    def exit_status(self) -> int:
        return 2 if any(result.is_error for result in self.results) else 0

    def problem(self) -> str | None:
        """Why there is nothing to show for the batch, if that is so."""
        errors = [result for result in self.results if result.is_error]
        if conflict := next((one for one in errors if one.status is Status.conflict), None):
            return f"{conflict.message} Give --overwrite to replace it, or another --output."
        others = {result.status for result in self.results} - {Status.failed, Status.earlier_result}
        return errors[0].message if errors and not others else None

    def counts(self) -> dict[Status, int]:
        found = collections.Counter(result.status for result in self.results)
        return {status: found[status] for status in Status}

    def figures(self) -> dict[str, Any]:
        return {
            "files": [result.figures() for result in self.results],
            "counts": {status.value: count for status, count in self.counts().items()},
            "passed_over": {encodable(suffix): n for suffix, n in self.passed_over.items()},
        }

    def __str__(self) -> str:
        counts = self.counts()
        parts = [f"{n} {status.words}" for status, n in counts.items() if n or status == "done"]
        total = f"{self.output}: {', '.join(parts)}"
        if counts[Status.up_to_date] or counts[Status.unrecorded]:
            total += " (--overwrite replaces what is there)"
        return encodable("\n".join([*map(str, self.results), total]))
