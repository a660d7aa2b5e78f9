"""Process-wide settings that overlapping fits have to share."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController


class SharedContext:
    """A context that the first thread in enters, and the last thread out leaves.

    If each thread saved and restored the setting itself, one could restore another's change.
    """

    def __init__(self, make_context: Callable[[], AbstractContextManager[object]]):
        self._make_context = make_context
        self._lock = threading.Lock()
        self._entered = ExitStack()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._entered.enter_context(self._make_context())
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._entered.close()


_thread_pools = cache(ThreadpoolController)
_ONE_BLAS_THREAD = SharedContext(lambda: _thread_pools().limit(limits=1, user_api="blas"))


def one_blas_thread(wanted: bool = True) -> AbstractContextManager[None]:
    """Limit BLAS to one thread, if that is `wanted`."""
    return _ONE_BLAS_THREAD if wanted else nullcontext()
