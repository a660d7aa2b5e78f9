"""The resampling settings that all front ends share."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from numbers import Integral
from time import time

from skboot._solvers.batch import Batch
from skboot._solvers.engine import Task, run
from skboot._solvers.finished import Finished
from skboot._support.checks import check_count, check_option
from skboot._support.types import Seed
from skboot.schemes._base import Scheme, SchemeInput, draw
from skboot.schemes._draws import Draws
from skboot.schemes._names import as_scheme
from skboot.schemes._streams import Streams

#: The name of the stage that computes the replicates themselves.
REPLICATES = "replicates"


@dataclass(frozen=True)
class Options:
    """The resampling settings that all front ends share."""

    scheme: Scheme
    n_resamples: int
    studentize: bool | str
    n_jobs: int | None
    streams: Streams
    verbose: bool
    #: The time after which no replicate starts.
    deadline: float = inf
    #: The finished part of each stage of the run, by name, if it can be resumed.
    stages: dict[str, Finished] | None = None
    #: Gives the largest jackknife for so many replicates, where each deletion is a model's fit.
    most_deletions: Callable[[int], int] | None = None

    @classmethod
    def check(
        cls,
        scheme: str | Scheme,
        n_resamples: int,
        studentize: bool | str,
        n_jobs: int | None,
        random_state: Seed,
        verbose: bool,
    ) -> "Options":
        """Validate the settings."""
        count = check_count("n_resamples", n_resamples, least=2)
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise ValueError(f"n_jobs must be None or an integer other than 0; got {n_jobs!r}.")
        check_option("studentize", studentize, ["auto", True, False])
        studentize = studentize if studentize == "auto" else bool(studentize)
        streams = Streams.from_seed(random_state)
        return cls(as_scheme(scheme), count, studentize, n_jobs, streams, bool(verbose))

    def draw(self, data: SchemeInput) -> Draws:
        """Ask the scheme for its draws."""
        return draw(self.scheme, data, self.n_resamples, self.streams)

    def run(
        self, task: Task, count: int, progress: bool = False, stage: str | None = None
    ) -> Batch:
        """Run a task on the workers. A named `stage` goes on from where it was."""
        return run(task, count, self.n_jobs, self.verbose and progress, self._finished(stage))

    def run_in_time(self, task: Task, count: int, share: float) -> Batch:
        """Compute the replicates that start within a `share` of the time that is left."""
        deadline = time() + share * (self.deadline - time())
        return run(task, count, self.n_jobs, self.verbose, self._finished(REPLICATES), deadline)

    def _finished(self, stage: str | None) -> Finished | None:
        if stage is None or self.stages is None:
            return None
        return self.stages.setdefault(stage, Finished())
