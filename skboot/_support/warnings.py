"""Warnings recorded per thread, to be reported once with a count.

``warnings.catch_warnings(record=True)`` swaps process-wide state, which other threads save and
restore in any order. So recording here rests on two things that leave other threads alone: a
filter that matches only in a thread that records, and the hook through which Python shows one.
"""

import inspect
import pickle
import re
import threading
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from os import sep
from pathlib import Path
from typing import Any

from skboot._support.threads import SharedContext

_PACKAGE = f"{Path(__file__).parents[1]}{sep}"
#: The stubs of ``warnings`` leave out its hooks.
_machinery: Any = warnings


class _Recorder(threading.local):
    caught: list[Warning] | None = None
    #: What showed warnings when recording began. If that changes, the user's code is recording.
    shower: object = None


_recorder = _Recorder()


class _MatchesWhileRecording(type):
    def __subclasscheck__(cls, subclass: type) -> bool:
        return _recorder.caught is not None


class RecordedWarning(Warning, metaclass=_MatchesWhileRecording):
    """As a filter's category, this stands for every warning of a thread that records."""


@contextmanager
def _hook() -> Iterator[None]:
    show_as_usual = _machinery._showwarnmsg

    def show(entry: Any) -> None:
        if _recorder.caught is None or _recorder.shower is not _machinery._showwarnmsg_impl:
            show_as_usual(entry)
        else:
            _recorder.caught.append(entry.message)

    _machinery._showwarnmsg = show
    try:
        yield
    finally:
        _machinery._showwarnmsg = show_as_usual
        with suppress(ValueError):  # another thread may have put back an older list
            _machinery.filters.remove(("always", None, RecordedWarning, None, 0))


_HOOK = SharedContext(_hook)


@contextmanager
def record() -> Iterator[list[Warning]]:
    """Collect the warnings that this thread raises."""
    outer = _recorder.caught, _recorder.shower
    caught: list[Warning] = []
    with _HOOK:
        warnings.simplefilter("always", RecordedWarning)
        _recorder.caught = caught
        _recorder.shower = _machinery._showwarnmsg_impl
        try:
            yield caught
        finally:
            _recorder.caught, _recorder.shower = outer


@contextmanager
def muted(*categories: type[Warning]) -> Iterator[None]:
    """Drop this thread's warnings of the given categories."""
    with record() as caught:
        yield
    for warning in caught:
        if not isinstance(warning, categories):
            warnings.warn(warning, stacklevel=3)


def warn(warning: Warning) -> None:
    """Warn on behalf of the first caller outside skboot."""
    frame = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
        level += 1
    warnings.warn(warning, stacklevel=level)


@dataclass
class Tally:
    """Exceptions or warnings counted by kind: their class, and their text without its numbers."""

    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    examples: dict[tuple[str, str], Exception] = field(default_factory=dict)

    def add(self, events: Iterable[Exception]) -> None:
        """Count the events of one replicate, each kind once."""
        kinds = {(type(e).__name__, re.sub(r"[-+\d.e]*\d", "", str(e))[:60]): e for e in events}
        self.update(Tally(Counter(list(kinds)), kinds))

    def update(self, other: "Tally") -> None:
        """Add the counts of another tally."""
        self.counts.update(other.counts)
        self.examples = other.examples | self.examples

    def most_common(self) -> list[tuple[Exception, int]]:
        """List an example of each kind with its count."""
        return [(self.examples[kind], count) for kind, count in self.counts.most_common()]

    def __getstate__(self) -> dict[str, object]:
        examples = {kind: _portable(example) for kind, example in self.examples.items()}
        return {"counts": self.counts, "examples": examples}


def _portable(event: Exception) -> Exception:
    """Return a copy of the event, or its text if it would not survive a pickle."""
    try:
        return pickle.loads(pickle.dumps(event))
    except Exception:
        plain = UserWarning if isinstance(event, Warning) else RuntimeError
        return plain(f"{type(event).__name__}: {event}")
