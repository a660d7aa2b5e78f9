"""The only loop over batches, joblib call and progress bar."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from math import ceil, inf
from time import time
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs, wrap_non_picklable_objects
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config

from skboot._solvers.batch import Batch
from skboot._solvers.finished import Finished, Piece
from skboot._solvers.schedule import Schedule, may_start
from skboot._support.threads import one_blas_thread

#: Operations below which threads spend more on waiting for the GIL than they save.
_WORTH_THREADS = 1e8


@dataclass(frozen=True, eq=False)
class Task:
    """Turns any range of replicates into a batch."""

    compute: Callable[[range], Batch]
    batch_size: int
    #: Rough operations a replicate, for NumPy code that releases the GIL. None means Python
    #: code of unknown cost, which needs processes.
    cost: float | None = None
    #: Yields the same replicates singly, where each is too costly to lose.
    one_by_one: Callable[[range], Iterator[Batch]] | None = None
    #: A first guess at the time of one of those, by which jobs are cut.
    seconds: float = inf

    def __sizeof__(self) -> int:
        # joblib's Dask backend sends a large argument once, and it cannot see the data in here.
        return 2**20


#: Takes a finished piece.
Keep = Callable[[Piece], None]


def run(
    task: Task,
    count: int,
    n_jobs: int | None = None,
    verbose: bool = False,
    finished: Finished | None = None,
    deadline: float = inf,
) -> Batch:
    """Compute `count` replicates, or as many as start before the `deadline`.

    Those that are `finished` are not computed again, and new ones join them as they arrive.
    """
    backend = get_active_backend(prefer=None if task.cost is None else "threads")[0]
    threads = getattr(backend, "uses_threads", False)
    done = Finished() if finished is None else finished
    left = sum(map(len, done.missing(count)))
    workers = min(effective_n_jobs(n_jobs), left)
    if threads and task.cost is not None and task.cost * left < _WORTH_THREADS:
        workers = 1

    def schedule() -> Schedule:
        size = _job_size(task, left, workers, threads, resumable=finished is not None or verbose)
        jobs = Schedule(done.missing(count), workers, size, deadline)
        jobs.took(1, task.seconds)
        return jobs

    with _progress(count, count - left, verbose) as advance:

        def keep(piece: Piece) -> None:
            done.pieces.append(piece)
            advance(piece.stop - piece.start)

        if workers <= 1:
            _here(task, schedule(), keep, get_config())
        elif threads:
            _on_threads(task, schedule(), keep)
        else:
            _on_workers(task, schedule, keep, backend.supports_return_generator)
    return done.joined(count, release=finished is None)


def _job_size(task: Task, count: int, workers: int, threads: bool, resumable: bool) -> int | None:
    """Choose how many replicates a worker takes at once, or leave that to their pace."""
    if workers <= 1:
        return max(count, 1)
    if threads and not task.one_by_one:
        return ceil(count / (workers * ceil(count / task.batch_size / workers)))
    # Each job carries the data, so there are few unless their results are wanted as they come.
    return None if resumable else ceil(count / (4 * workers))


def _here(task: Task, schedule: Schedule, keep: Keep, config: dict[str, Any]) -> None:
    """Compute jobs in this thread."""
    # glibc returns freed memory to the system until it has seen a larger block. Batches would
    # then spend a third of their time on page faults.
    np.empty(30 * 2**20, dtype=np.uint8)
    with config_context(**config):
        for job in schedule:
            began = time()
            batches = (
                task.one_by_one(job)
                if task.one_by_one
                else _in_batches(task, job, schedule.deadline)
            )
            start = job.start
            for batch in batches:
                keep(piece := Piece(start, batch))
                start = piece.stop
                if schedule.stopped or not may_start(start, schedule.deadline):
                    return
            schedule.took(len(job), time() - began)


def _in_batches(task: Task, job: range, deadline: float) -> Iterator[Batch]:
    """Under a deadline, batches start small, and grow while they are short beside the time left."""
    size = task.batch_size if deadline == inf else 1
    while job:
        began = time()
        yield task.compute(job[:size])
        job = job[size:]
        short = 16 * (time() - began) < deadline - time()
        size = min(8 * size, task.batch_size) if short else max(size // 2, 1)


def _on_threads(task: Task, schedule: Schedule, keep: Keep) -> None:
    """Use a plain pool. joblib would poll for results every 10 ms, which is half a fit."""
    pool = ThreadPoolExecutor(schedule.workers)
    work = partial(_here, task, schedule, keep, get_config())
    with one_blas_thread():
        try:
            running = {pool.submit(work) for _ in range(schedule.workers)}
            while running:  # not every system delivers Ctrl-C to a thread that waits without end
                ended, running = wait(running, 0.1, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
        finally:
            schedule.stopped = True  # an interrupt kills processes, but threads have to be asked
            pool.shutdown(wait=False)


class _Report(NamedTuple):
    """What a worker process sends back."""

    pieces: list[Piece]
    seconds: float
    interrupted: bool


def _on_workers(task: Task, schedule: Callable[[], Schedule], keep: Keep, streams: bool) -> None:
    """Use joblib. If a Dask worker dies with the only copy of the data, send them again."""
    for attempts_left in reversed(range(3)):
        jobs = schedule()
        try:
            for report in (_streamed if streams else _in_rounds)(task, jobs):
                for piece in report.pieces:
                    keep(piece)
                jobs.took(sum(piece.stop - piece.start for piece in report.pieces), report.seconds)
                jobs.stopped |= report.interrupted
        except CancelledError:
            if not attempts_left:
                raise
        else:
            break
    if jobs.stopped:
        raise KeyboardInterrupt


def _streamed(task: Task, jobs: Schedule) -> Iterator[_Report]:
    work = delayed(partial(_elsewhere, deadline=jobs.deadline, config=get_config()))
    pool = Parallel(jobs.workers, return_as="generator_unordered", batch_size=1)
    return pool(work(task, job) for job in jobs)


def _in_rounds(task: Task, jobs: Schedule) -> Iterator[_Report]:
    """Serve the multiprocessing backend, which can neither stream results nor pickle closures."""
    work = delayed(partial(_elsewhere, deadline=jobs.deadline, config=get_config()))
    sent = wrap_non_picklable_objects(task, keep_wrapper=False)
    with Parallel(jobs.workers) as pool:
        while some := list(islice(jobs, jobs.workers)):
            yield from pool(work(sent, job) for job in some)


def _elsewhere(task: Task, job: range, deadline: float, config: dict[str, Any]) -> _Report:
    pieces: list[Piece] = []
    began = time()
    try:
        _here(task, Schedule([job], 1, len(job), deadline), pieces.append, config)
    except KeyboardInterrupt:
        return _Report(pieces, time() - began, interrupted=True)
    return _Report(pieces, time() - began, interrupted=False)


@contextmanager
def _progress(total: int, initial: int, verbose: bool) -> Iterator[Callable[[int], object]]:
    if not verbose:
        yield lambda count: None
        return
    try:
        from tqdm.auto import tqdm
    except ImportError as error:
        raise ImportError("verbose=True needs tqdm, from skboot's 'progress' extra.") from error
    with tqdm(total=total, initial=initial, desc="Bootstrap", unit=" replicates") as bar:
        yield bar.update
