"""Which replicates a worker is to compute next. The clock decides that, and never their values."""

from math import ceil, inf
from threading import Lock
from time import time

#: The replicates that are computed however late it is.
FEWEST = 2
#: A worker process reports after so many seconds, or in a long run after such a share of the time
#: so far. It is what an interrupt can lose, and what pays for sending the data.
_SECONDS_A_JOB = 0.15
_SHARE_A_JOB = 0.02


def may_start(index: int, deadline: float) -> bool:
    """Tell whether there is time for replicate number `index`."""
    return index < FEWEST or time() < deadline


class Schedule:
    """Deals out ranges of replicates, to any number of threads.

    Parameters
    ----------
    gaps : list of range
        The replicates to compute.
    workers : int
    size : int, optional
        The size of a job. By default it follows the pace that `took` reports.
    deadline : float
        The time after which no replicate starts.
    """

    def __init__(self, gaps: list[range], workers: int, size: int | None, deadline: float = inf):
        self.gaps = gaps[::-1]
        self.left = sum(map(len, gaps))
        self.workers = workers
        self.share = ceil(self.left / max(workers, 1))
        self.paced = size is None
        self.size = size or 1
        self.deadline = deadline
        self.stopped = False
        self._began = time()
        self._lock = Lock()

    def __iter__(self) -> "Schedule":
        return self

    def __next__(self) -> range:
        with self._lock:
            if self.stopped or not self.gaps or not may_start(self.gaps[-1].start, self.deadline):
                raise StopIteration
            size = self.size
            if self.paced:  # the last jobs are smaller, so that the workers end together
                size = min(
                    size, max(ceil(self.left / self.workers / 2), min(size // 6, self.share))
                )
            gap = self.gaps.pop()
            if len(gap) > size:
                self.gaps.append(gap[size:])
            self.left -= len(gap[:size])
            return gap[:size]

    def took(self, count: int, seconds: float) -> None:
        """Learn how long `count` replicates take."""
        if self.paced and count:
            wanted = max(_SECONDS_A_JOB, _SHARE_A_JOB * (time() - self._began))
            self.size = max(int(wanted * count / max(seconds, 1e-6)), 1)
