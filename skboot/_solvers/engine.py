"""The only loop over batches, joblib call and progress bar."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from math import ceil
from threading import Event

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs, wrap_non_picklable_objects
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config

from skboot._solvers.batch import Batch
from skboot._support.threads import one_blas_thread

#: Operations below which threads spend more on waiting for the GIL than they save.
_WORTH_THREADS = 1e8
_PROGRESS_STEPS = 50


@dataclass(frozen=True, eq=False)
class Task:
    """Turns any range of replicates into a batch."""

    compute: Callable[[range], Batch]
    batch_size: int
    #: Rough operations a replicate, for NumPy code that releases the GIL. None means Python
    #: code of unknown cost, which needs processes.
    cost: float | None = None

    def __sizeof__(self) -> int:
        # joblib's Dask backend sends a large argument once, and it cannot see the data in here.
        return 2**20


Work = Callable[..., Batch]
Batches = Generator[Batch, None, None]


def run(task: Task, count: int, n_jobs: int | None = None, verbose: bool = False) -> Batch:
    """Compute `count` replicates."""
    backend = get_active_backend(prefer=None if task.cost is None else "threads")[0]
    workers = effective_n_jobs(n_jobs)
    threads = getattr(backend, "uses_threads", False)
    if threads and task.cost is not None and task.cost * count < _WORTH_THREADS:
        workers = 1
    parts = max(_job_count(task, count, workers, threads), _PROGRESS_STEPS * verbose)
    jobs = _split(range(count), ceil(count / parts))
    work = partial(_work, config=get_config())
    if workers == 1 or len(jobs) == 1:
        done = (work(task, job) for job in jobs)
    elif threads:
        done = _on_threads(work, task, jobs, workers)
    elif backend.supports_return_generator:
        done = _on_workers(work, task, jobs, workers)
    else:  # the multiprocessing backend can neither stream results nor pickle closures
        sent = wrap_non_picklable_objects(task, keep_wrapper=False)
        done = (batch for batch in Parallel(workers)(delayed(work)(sent, job) for job in jobs))
    with closing(done):
        return Batch.join(list(_with_progress(done, jobs) if verbose else done))


def _on_threads(work: Work, task: Task, jobs: list[range], workers: int) -> Batches:
    """Yield the jobs' batches. joblib would poll for them every 10 ms, which is half a fit."""
    stop = Event()  # an interrupt kills worker processes, but threads have to be asked
    pool = ThreadPoolExecutor(workers)
    with one_blas_thread():
        try:
            yield from pool.map(partial(work, task, stop=stop), jobs)
        finally:
            stop.set()
            pool.shutdown(wait=False, cancel_futures=True)


def _on_workers(work: Work, task: Task, jobs: list[range], workers: int) -> Batches:
    """Yield the jobs' batches. If a Dask worker dies with the only copy of the data, resend it."""
    pool = Parallel(workers, return_as="generator", batch_size=1)
    n_done = 0
    for attempts_left in reversed(range(3)):
        try:
            for batch in pool(delayed(work)(task, job) for job in jobs[n_done:]):
                n_done += 1
                yield batch
            return
        except CancelledError:
            if not attempts_left:
                raise


def _job_count(task: Task, count: int, workers: int, threads: bool) -> int:
    """Give threads a batch at a time. Other workers get few jobs, since each carries the data."""
    if threads:
        return workers * ceil(count / task.batch_size / workers)
    return 1 if workers == 1 else 4 * workers


def _split(whole: range, size: int) -> list[range]:
    return [whole[first : first + size] for first in range(0, len(whole), size)]


def _work(task: Task, job: range, config: dict[str, object], stop: Event | None = None) -> Batch:
    # glibc returns freed memory to the system until it has seen a larger block. Batches would
    # then spend a third of their time on page faults.
    np.empty(30 * 2**20, dtype=np.uint8)
    batches = _split(job, task.batch_size)
    with config_context(**config):
        return Batch.join([task.compute(b) for b in batches if not (stop and stop.is_set())])


def _with_progress(done: Iterable[Batch], jobs: list[range]) -> Iterable[Batch]:
    try:
        from tqdm.auto import tqdm
    except ImportError as error:
        raise ImportError("verbose=True needs tqdm, from skboot's 'progress' extra.") from error
    with tqdm(total=jobs[-1].stop, desc="Bootstrap", unit=" replicates") as bar:
        for batch, job in zip(done, jobs, strict=True):
            bar.update(len(job))
            yield batch
