"""The queue: one job at a time, oldest first, each saved under a name that replaces nothing."""

import asyncio
import itertools
import os
import shutil
import time
from http import HTTPStatus
from pathlib import Path

from srtf.jobs.model_menu import ModelMenu
from srtf.jobs.upscale import upscale_file
from srtf.utils.errors import UserError
from srtf.utils.files import numbered, writing
from srtf.utils.progress import Progress
from srtf.utils.protection import check_writable
from srtf.web.flags import config_for
from srtf.web.options import AppConfig
from srtf.web.refusals import RefusedError
from srtf.web.store import JobStatus, QueuedJob, Store, Upload
from srtf.web.workers import Worker, WorkerCrashError

_SECONDS_TO_STOP = 3
_SECONDS_BETWEEN_UPDATES = 0.2


class JobQueue:
    """On disk a job stays queued until it has ended, so a restart takes it up again."""

    def __init__(self, store: Store, menu: ModelMenu, config: AppConfig) -> None:
        self.worker = Worker(config, patience=_SECONDS_TO_STOP, is_background=True)
        self._store = store
        self._menu = menu
        self._most_waiting = config.max_queue
        self._has_news = asyncio.Event()
        self._running: dict[str, asyncio.Task[None]] = {}

    def check_room(self, others_waiting: int = 0) -> None:
        waiting = sum(job.is_active for job in self._store.jobs.values()) + others_waiting
        if waiting >= self._most_waiting:
            raise RefusedError(
                HTTPStatus.TOO_MANY_REQUESTS,
                f"The queue is full, with {waiting} job(s). Try again when some are done, or start "
                "srtf app with a higher --max_queue.",
            )

    def add(self, upload: Upload, flags: dict[str, str]) -> QueuedJob:
        self.check_room()
        return self._enter(QueuedJob(upload=upload.id, name=upload.name, flags=flags))

    def retry(self, job: QueuedJob) -> QueuedJob:
        if job.status not in (JobStatus.failed, JobStatus.cancelled):
            raise RefusedError(HTTPStatus.CONFLICT, f"{job.name}: its job is {job.status}.")
        self.check_room()
        kept = job.model_dump(include={"id", "created", "upload", "name", "flags"})
        return self._enter(QueuedJob(**kept))

    async def cancel(self, job: QueuedJob) -> None:
        """What is done of a video stays, for a retry."""
        if task := self._running.get(job.id):
            task.cancel()
            await asyncio.wait([task])
        if job.is_active and job.id in self._store.jobs:
            self._end(job, JobStatus.cancelled)

    async def remove(self, job: QueuedJob) -> None:
        """Its upload goes too, unless another job has it. Its result stays."""
        await self.cancel(job)
        self._store.remove(job)
        is_shared = any(other.upload == job.upload for other in self._store.jobs.values())
        if not is_shared and job.upload in self._store.uploads:
            self._store.remove(self._store.uploads[job.upload])

    async def run_for_ever(self) -> None:
        while True:
            self._has_news.clear()
            waiting = (job for job in self._store.jobs.values() if job.status is JobStatus.queued)
            if job := next(waiting, None):
                await self._watch(job)
            else:
                await self._has_news.wait()

    def _enter(self, job: QueuedJob) -> QueuedJob:
        self._store.save(job)
        self._store.jobs[job.id] = job
        self._has_news.set()
        return job

    async def _watch(self, job: QueuedJob) -> None:
        job.status = JobStatus.running
        task = self._running[job.id] = asyncio.create_task(self._run(job))
        clock = _Clock()
        try:
            while not task.done():
                await asyncio.wait([task], timeout=_SECONDS_BETWEEN_UPDATES)
                if not task.done() and (report := self.worker.progress):
                    job.progress = report.fraction
                    job.seconds_left = clock.seconds_left(report)
        finally:
            task.cancel()
            del self._running[job.id]

    async def _run(self, job: QueuedJob) -> None:
        try:
            if not self._was_saved(job):
                await self._enlarge(job)
            self._end(job, JobStatus.failed if job.message else JobStatus.done)
        except (UserError, OSError) as error:
            name = f"{job.name}: " if isinstance(error, WorkerCrashError) else ""
            job.message = name + self._store.without_folders(str(error))
            job.output = None
            self._end(job, JobStatus.failed)

    async def _enlarge(self, job: QueuedJob) -> None:
        store = self._store
        source = store.file_of(store.upload(job.upload))
        config = config_for(job.flags, self._menu)
        made = await self.worker.call(
            upscale_file, source, store.work_folder(job), config, listens=True
        )
        figures = made.result.figures()
        job.message = store.without_folders(figures["message"])
        job.notices = [store.without_folders(notice) for notice in figures["notices"]]
        job.model = job.flags.get("model", figures["model"])  # The result has an added one's path.
        job.denoise = figures["denoise"]
        job.faces = figures["faces"]
        job.output_size = figures["output_size"]
        if made.file:  # A video that is cut short has both a message and a result.
            self._move_to_results(job, made.file, made.usual_name)

    def _move_to_results(self, job: QueuedJob, file: Path, name: str) -> None:
        """The name is stored first, so that a kill cannot leave a result that no job knows."""
        wanted = self._store.results / name
        taken = {other.output for other in self._store.jobs.values() if other is not job}
        for target in itertools.chain([wanted], numbered(wanted)):
            if target.name in taken or os.path.lexists(target):
                continue
            job.output = target.name
            self._store.save(job.model_copy(update={"status": JobStatus.queued}))
            check_writable(target)
            with writing(target):
                target.touch(exist_ok=False)  # It fails if another program has just made one.
                file.replace(target)
            return

    def _was_saved(self, job: QueuedJob) -> bool:
        """Whether the server was killed between saving the result and saying so."""
        is_left = any(self._store.work_folder(job).glob("[!.]*"))
        return bool(job.output) and not is_left

    def _end(self, job: QueuedJob, status: JobStatus) -> None:
        job.status = status
        job.seconds_left = None
        if status is JobStatus.done:
            job.progress = 1
        self._store.save(job)
        if job.output:
            shutil.rmtree(self._store.work_folder(job), ignore_errors=True)


class _Clock:
    """It counts from a job's first report, which leaves out loading and what an earlier run did."""

    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None

    def seconds_left(self, report: Progress) -> float | None:
        self._first = self._first or (time.monotonic(), report.done)
        since, done_then = self._first
        if not report.total or report.done <= done_then:
            return None
        speed = (report.done - done_then) / (time.monotonic() - since)
        return round(max(report.total - report.done, 0) / speed, 1)
