"""Which inputs a command's arguments stand for, and the name of each one's output."""

import collections
import contextlib
import dataclasses
import glob
import logging
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from natsort import natsorted, ns

from srtf.data.listing import list_images
from srtf.jobs.records import Records
from srtf.jobs.results import Result, Status
from srtf.media.image.formats import IMAGE_SUFFIXES
from srtf.media.image.unsupported import unsupported_format
from srtf.utils.errors import UserError, without_secrets
from srtf.utils.files import content_hash, numbered
from srtf.utils.protection import STANDARD_STREAM, input_named_by, is_stream, protect

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Input:
    """A file, standard input, or the pictures of one folder as the frames of a clip.

    Attributes:
        path: the file, or the frames' folder.
        name: its path below `found_in`, or else its own name.
        found_in: the folder or list that was given, unless this was named itself.
        frames: of a clip.
    """

    path: Path
    name: PurePosixPath
    found_in: Path | None = None
    frames: tuple[Path, ...] = ()

    @property
    def suffix(self) -> str:
        return "" if self.frames else self.name.suffix


class Plan:
    """The inputs of one command. None of them is ever written.

    Attributes:
        inputs: those to work on.
        left_out: the results of the others.
        passed_over: by suffix, the files of other kinds in the folders.
        output: where the outputs go, in words for the summary.
    """

    def __init__(
        self,
        command: str,
        arguments: Sequence[str],
        output: Path | None,
        kinds: Sequence[str] = IMAGE_SUFFIXES,
    ) -> None:
        """`kinds` are the suffixes of the files that the command takes."""
        self._output = output
        self._kinds = kinds
        self.records = Records()
        self.left_out: list[Result] = []
        self.passed_over = collections.Counter[str]()
        self.output = str(output or arguments[0])
        paths = dict.fromkeys(path for argument in arguments for path in _expanded(argument))
        found = [each for path in paths for each in self._inputs_of(path)]
        self.inputs = self._without_earlier_results(found, command)
        protect(each.path for each in self.inputs)

    def join_frames(self) -> None:
        """Makes one clip of the pictures that stand in one folder, however they were given."""
        groups = collections.defaultdict[Path, list[Input]](list)
        for each in self.inputs:
            is_picture = each.suffix.lower() in IMAGE_SUFFIXES
            groups[each.path.parent if is_picture else each.path].append(each)
        self.inputs = [
            group[0] if path == group[0].path else _clip(path, group)
            for path, group in groups.items()
        ]

    @property
    def names_one_file(self) -> bool:
        """Whether --output is a file or a pipe, rather than a folder."""
        output = self._output
        if output is None or os.path.isdir(output):
            return False
        return is_stream(output) or output.suffix.lower() in self._kinds

    def targets(self, suffixes: Mapping[Input, str], ending: str = "") -> dict[Input, Path]:
        """Each input's output. Relative paths and stems are kept.

        Args:
            suffixes: of each output. Without one, it is a folder of frames.
            ending: what a file or a folder beside the input is named with, if there is no --output.
        """
        if self._output and not self._output.is_dir() and unsupported_format(self._output):
            raise UserError(f"{self._output}: srtf does not write this format. Give .png or .tif.")
        if self._output and (self.names_one_file or list(suffixes.values()) == [""]):
            self._check_one_input(self._output)
            return dict.fromkeys(self.inputs, self._output)
        targets = {each: self._target(each, suffixes[each], ending) for each in self.inputs}
        uses = collections.Counter(_folded(target) for target in targets.values())
        for each, target in targets.items():
            # A name that clashes keeps its old suffix too: a.jpg becomes a.jpg.png beside a.png.
            is_new_suffix = each.suffix != suffixes[each]
            is_taken = not self._output and input_named_by(target)
            is_shared = uses[_folded(target)] > 1 or self._is_sibling(target, each)
            if is_taken or (is_new_suffix and is_shared):
                targets[each] = self._target(each, suffixes[each], ending, keeps_suffix=True)
        if not self._output and targets:
            places = [self._folder(each, ending) or target for each, target in targets.items()]
            first, *others = dict.fromkeys(places)
            self.output = f"{first} and {len(others)} more" if others else str(first)
        return _told_apart(targets)

    def _is_sibling(self, target: Path, each: Input) -> bool:
        """Whether it is the user's own a.png, beside the a.jpg that is enlarged."""
        is_beside = target.stem == each.path.stem and os.path.isfile(target)
        return (
            is_beside and target.parent.samefile(each.path.parent) and not self.records.of(target)
        )

    def _inputs_of(self, path: Path) -> list[Input]:
        if path == STANDARD_STREAM:
            protect([Path("/dev/stdin")])  # The shell may have opened a file for it.
            return [Input(path, PurePosixPath("stdin"))]
        try:
            _check_is_no_address(path)
            _check_is_no_piped_picture(path)
            files = list_images(path, self._kinds, self.passed_over, protected=False)
        except UserError as error:
            _log.error("error: %s", error)
            shown = Path(without_secrets(str(path)))
            self.left_out.append(Result(shown, None, Status.failed, without_secrets(str(error))))
            self.output = without_secrets(self.output)
            return []
        if files[0].path == path:
            return [Input(path, files[0].name)]
        for pipe in (file.path for file in files if is_stream(file.path)):
            _log.warning("%s: passed over, since it is a pipe or a device.", pipe)
        return [Input(file.path, file.name, path) for file in files if not is_stream(file.path)]

    def _without_earlier_results(self, found: Sequence[Input], command: str) -> list[Input]:
        """An input is one if its record says that it was made from another of these inputs."""
        found = list({(each.path, each.name): each for each in found}.values())
        made_from = {each: self.records.source_of(each.path, command) for each in found}
        paths_by_hash = collections.defaultdict[str, set[Path]](set)
        if any(made_from.values()):
            for each in found:
                with contextlib.suppress(UserError):  # The file's own job will report it.
                    paths_by_hash[content_hash(each.path)].add(each.path)
        names = {(each.path.parent, each.path.name) for each in found}

        def has_source_here(each: Input) -> bool:
            if not (record := made_from[each]):
                return False
            # The source beside it may have been edited since.
            is_named_after = each.path.name.startswith(f"{Path(record.input).stem}_")
            is_beside = is_named_after and (each.path.parent, record.input) in names
            return is_beside or bool(paths_by_hash[record.input_sha256] - {each.path})

        kept, strangers = [], []
        for each in found:
            is_in_output = self._lies_in_output(each)
            if is_in_output and not made_from[each]:
                strangers.append(each.path)
            elif not is_in_output and not has_source_here(each):
                kept.append(each)
            elif not is_in_output:
                self.left_out.append(Result(each.path, None, Status.earlier_result))
        if strangers:
            protect(strangers)
            _log.warning("%s: passed over %d file(s) in the output.", self._output, len(strangers))
        return kept

    def _lies_in_output(self, each: Input) -> bool:
        """--output, or its comparison, may be inside a folder that is given."""
        if not (self._output and each.found_in):
            return False
        output, path = self._output.resolve(), each.path.parent.resolve() / each.path.name
        is_inside = path.is_relative_to(output) or path.stem == f"{output.name}.compare"
        return is_inside and each.found_in.resolve() in output.parents

    def _check_one_input(self, output: Path) -> None:
        if len(self.inputs) <= 1:
            return
        is_video = output.suffix.lower() not in IMAGE_SUFFIXES and self._kinds != IMAGE_SUFFIXES
        raise UserError(
            f"{output}: this names one file, but there are {len(self.inputs)} inputs. Give a folder"
            f"{', or --frames to make one video of pictures' if is_video else ''}."
        )

    def _folder(self, each: Input, ending: str) -> Path | None:
        """None for an output that stands beside its input."""
        if self._output or not each.found_in:
            return self._output
        given = each.found_in.resolve()
        return given.parent / f"{given.name if given.is_dir() else given.stem}{ending}"

    def _target(self, each: Input, suffix: str, ending: str, keeps_suffix: bool = False) -> Path:
        stem = str(each.name) if keeps_suffix else str(each.name).removesuffix(each.suffix)
        if folder := self._folder(each, ending):
            return folder / f"{stem}{suffix}"
        return _with_a_name(each.path).with_name(f"{stem}{ending}{suffix}")


def _expanded(argument: str) -> list[Path]:
    """Windows' shells, and Python programs, pass wildcards on as they are."""
    if os.path.lexists(argument) or not re.search(r"[*?]", argument):
        return [Path(argument)]
    matches = glob.glob(argument.replace("[", "[[]"), recursive=True)
    return [Path(match) for match in natsorted(matches, alg=ns.PATH)] or [Path(argument)]


def _check_is_no_address(path: Path) -> None:
    text = str(path)
    if not os.path.lexists(path) and (
        re.match(r"\w\w+:[/\\]", text) or without_secrets(text) != text
    ):
        raise UserError(f"{path}: this is an address. Download the file, and name that.")


def _check_is_no_piped_picture(path: Path) -> None:
    if is_stream(path) and path.suffix.lower() in IMAGE_SUFFIXES:
        raise UserError(f"{path}: a pipe can be read only once. Give - and redirect from it.")


def _clip(folder: Path, pictures: Sequence[Input]) -> Input:
    frames = tuple(natsorted({each.path for each in pictures}, alg=ns.PATH | ns.IGNORECASE))
    first = pictures[0]
    if first.found_in and first.found_in.is_dir() and first.found_in != folder:
        return Input(folder, first.name.parent, first.found_in, frames)
    return Input(folder, PurePosixPath(_with_a_name(folder).name), None, frames)


def _with_a_name(path: Path) -> Path:
    """The folders `.` and `..` have none."""
    return path.resolve() if path.name in ("", "..") else path


def _told_apart(targets: Mapping[Input, Path]) -> dict[Input, Path]:
    """Numbers the names that differ only in case, which Windows and macOS take for one."""
    owners: dict[str, Input] = {}
    wanted = {_folded(target) for target in targets.values()}
    result = dict(targets)
    for each in sorted(targets, key=lambda one: str(one.path), reverse=True):  # Lower case first.
        target = targets[each]
        twin = owners.setdefault(_folded(target), each)
        if twin is each:
            continue
        if twin.name == each.name and twin.path.parent != each.path.parent:
            raise UserError(
                f"{each.path} and {twin.path} would both become {target.name}. "
                "Give their parent folder instead."
            )
        result[each] = next(path for path in numbered(target) if _folded(path) not in wanted)
        wanted.add(_folded(result[each]))
    return result


def _folded(path: Path) -> str:
    return os.path.abspath(path).casefold()
