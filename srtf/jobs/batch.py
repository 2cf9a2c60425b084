"""Running a command's jobs: all are checked first, and one that fails does not stop the rest."""

import collections
import dataclasses
import itertools
import logging
from collections.abc import Sequence

from srtf.jobs.job import Job, JobState
from srtf.jobs.options import BatchOptions
from srtf.jobs.plan import Plan
from srtf.jobs.records import Records
from srtf.jobs.results import BatchSummary, Result, Status
from srtf.utils.errors import UserError
from srtf.utils.files import remove_abandoned_files
from srtf.utils.logs import collecting_notices
from srtf.utils.progress import BatchProgress, Listener, with_progress
from srtf.utils.protection import destination
from srtf.utils.threads import Cancelled, cores, map_in_threads, stop_if_cancelled

_log = logging.getLogger(__name__)

_CONFLICTS_NAMED = 10
_PIXELS_AT_ONCE = 128_000_000  # In the results of all threads together, which bounds memory.


def run_batch(
    jobs: Sequence[Job], plan: Plan, options: BatchOptions, listener: Listener | None = None
) -> BatchSummary:
    records = plan.records
    names = collections.Counter(destination(path) for job in jobs for path in job.targets)
    results = {
        job: _checked(job, records, options.overwrite, names)
        for job in with_progress(jobs, "checking")
    }
    _log_skipped(list(results.values()))
    planned = [job for job in jobs if results[job].status is Status.planned]
    if any(result.status is Status.conflict for result in results.values()):
        for job in planned:
            results[job] = dataclasses.replace(results[job], status=Status.not_started)
    elif not options.dry_run:
        for folder in {job.targets[0].parent for job in jobs if job.is_recorded}:
            remove_abandoned_files(folder)
        progress = BatchProgress(listener, len(planned))

        def run(job: Job) -> Result:
            return _run(job, results[job], records, options.overwrite, progress)

        for threads, group in itertools.groupby(planned, _threads_for):
            alike = list(group)
            # Pictures are made side by side, so that decoding and encoding use every core.
            is_alone = min(threads, len(alike)) == 1
            finished = map(run, alike) if is_alone else map_in_threads(run, alike, threads)
            results.update(zip(alike, finished, strict=True))
    return BatchSummary(plan.output, [*results.values(), *plan.left_out], plan.passed_over)


def _checked(
    job: Job, records: Records, overwrite: bool, names: collections.Counter[str]
) -> Result:
    """`names` counts the outputs that lead to each file."""
    result = Result(job.source, job.targets[0], Status.planned)
    with collecting_notices() as notices:
        try:
            stop_if_cancelled()
            if shared := [path for path in job.targets if names[destination(path)] > 1]:
                raise UserError(
                    f"{shared[0]}: another output would be written to the same file. Remove any "
                    "link of that name, or rename one of the inputs."
                )
            input_size, output_size = job.sizes or (None, None)
            result = dataclasses.replace(
                result, model=job.recipe.model, input_size=input_size, output_size=output_size
            )
            state = job.state(records, overwrite)
            if state.status is Status.planned:
                job.check()
        except (Exception, Cancelled) as error:
            state = _ended_by(error, job)
    return _updated(result, state, notices)


def _run(
    job: Job, checked: Result, records: Records, overwrite: bool, progress: BatchProgress
) -> Result:
    with collecting_notices() as notices:
        try:
            stop_if_cancelled()
            with progress.of_file(job.source):
                state = job.run(records, overwrite)
        except BrokenPipeError:  # The reader has had enough, which is no fault of this file.
            raise
        except (Exception, Cancelled) as error:
            state = _ended_by(error, job)
    result = _updated(checked, state, notices)
    result = dataclasses.replace(result, denoise=job.explanation, faces=job.faces_changed)
    _log_skipped([result])
    return result


def _updated(result: Result, state: JobState, notices: list[str]) -> Result:
    distinct = list(dict.fromkeys([*result.notices, *notices]))
    return dataclasses.replace(result, status=state.status, message=state.message, notices=distinct)


def _ended_by(error: BaseException, job: Job) -> JobState:
    if isinstance(error, Cancelled):
        return JobState(Status.cancelled)
    if isinstance(error, UserError):
        message = str(error)
    elif isinstance(error, MemoryError):
        message = f"{job.source}: there is not enough memory for it. Give a smaller size or --tile."
    else:
        cause = f"{type(error).__name__}: {error}"
        message = f"{job.source}: it failed ({cause}). --verbose shows where."
    _log.error("error: %s", message, exc_info=error if _log.isEnabledFor(logging.DEBUG) else None)
    return JobState(Status.failed, message)


def _threads_for(job: Job) -> int:
    """The cores, halved until so many jobs of this size fit."""
    if not job.pixels_held:
        return 1
    threads = cores()
    while threads > 1 and threads * job.pixels_held > _PIXELS_AT_ONCE:
        threads //= 2
    return threads


def _log_skipped(results: Sequence[Result]) -> None:
    if unrecorded := [result for result in results if result.status is Status.unrecorded]:
        _log.warning(
            "%s%s: skipped, but there is no record of what made it. --overwrite replaces it.",
            unrecorded[0].output,
            f" and {len(unrecorded) - 1} more" if unrecorded[1:] else "",
        )
    if conflicts := [result.message for result in results if result.status is Status.conflict]:
        for message in conflicts[:_CONFLICTS_NAMED]:
            _log.error("error: %s", message)
        _log.error(
            "%d output(s) differ from what this command would write. "
            "Give --overwrite to replace them, or another --output.",
            len(conflicts),
        )
