"""Warnings recorded per thread, to be reported once with a count.

``warnings.catch_warnings(record=True)`` swaps process-wide state, so threads that each enter it
lose one another's records. Here the first thread in installs one handler, the last one out
removes it, and each thread has its own list.
"""

import inspect
import os
import re
import threading
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

_lock = threading.Lock()
_local = threading.local()
_installed = ExitStack()
_users = 0


@contextmanager
def record() -> Iterator[list[Warning]]:
    """Collect the warnings that this thread raises."""
    global _users
    with _lock:
        if _users == 0:
            _install()
        _users += 1
    outer = getattr(_local, "caught", None)
    _local.caught = []
    try:
        yield _local.caught
    finally:
        _local.caught = outer
        with _lock:
            _users -= 1
            if _users == 0:
                _installed.close()


def _install() -> None:
    _installed.enter_context(warnings.catch_warnings())
    warnings.simplefilter("always")
    show_as_usual = warnings.showwarning

    def show(message: Any, *args: Any, **kwargs: Any) -> None:
        if getattr(_local, "caught", None) is None:
            show_as_usual(message, *args, **kwargs)
        else:
            _local.caught.append(message)

    warnings.showwarning = show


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
    package = os.path.dirname(__file__) + os.sep
    frame = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame = frame.f_back
        level = level + 1
    warnings.warn(warning, stacklevel=level)


@dataclass
class Tally:
    """Exceptions or warnings counted by kind: their class, and their text without its numbers."""

    counts: Counter[tuple[type, str]] = field(default_factory=Counter)
    examples: dict[tuple[type, str], Exception] = field(default_factory=dict)

    def add(self, events: list[Any]) -> None:
        """Count the events of one replicate, each kind once."""
        kinds = {(type(e), re.sub(r"[-+\d.e]*\d", "", str(e))[:60]): e for e in events}
        self.update(Tally(Counter(list(kinds)), kinds))

    def update(self, other: "Tally") -> None:
        """Add the counts of another tally."""
        self.counts.update(other.counts)
        self.examples = other.examples | self.examples

    def most_common(self) -> list[tuple[Any, int]]:
        """List an example of each kind with its count."""
        return [(self.examples[kind], count) for kind, count in self.counts.most_common()]
