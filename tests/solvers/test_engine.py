"""Progress and interrupts."""

import os
import signal
import threading
import time

import numpy as np
import pytest
from helpers import regress
from joblib import parallel_config

from skboot import bootstrap


@pytest.mark.parametrize("backend", ["sequential", "threading", "loky"])
@pytest.mark.parametrize("solver", ["batched", "refit"])
def test_one_progress_bar_reaches_the_end(linear, capsys, backend, solver):
    with parallel_config(backend=backend):
        regress(solver=solver, n_jobs=2, verbose=True).fit(*linear)
    printed = capsys.readouterr().err
    assert "59/59" in printed
    assert printed.count("\n") == 1


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_an_interrupt_leaves_no_worker_busy(tmp_path, backend):
    parent, log = os.getpid(), tmp_path / "calls"

    def slow(x):
        if os.getpid() != parent or threading.current_thread() is not threading.main_thread():
            with log.open("a") as calls:
                calls.write(".")
            time.sleep(0.005)
        return x.mean()

    def interrupt():
        while not log.exists():
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with parallel_config(backend=backend), pytest.raises(KeyboardInterrupt):
        bootstrap(np.arange(9), slow, n_resamples=200_000, n_jobs=2)
    signal.signal(signal.SIGINT, previous)
    sizes = [-1, log.stat().st_size]
    while sizes[-1] != sizes[-2] and len(sizes) < 20:
        time.sleep(0.3)
        sizes.append(log.stat().st_size)
    assert sizes[-1] == sizes[-2] < 2000
