"""Telling the user, once, what is missing and why."""

from collections.abc import Sequence

import numpy as np

from skboot._inference.evidence import Evidence
from skboot._solvers.engine import Batch
from skboot._support.text import listing
from skboot._support.types import Array
from skboot._support.warnings import Tally, warn
from skboot.exceptions import BootstrapWarning

_MOST_KINDS = 10


def describe_failures(batch: Batch, count: int) -> list[str]:
    """Write a sentence for each of the commonest errors that replicates raised."""
    return [
        f"{times} of {count} replicates raised {type(error).__name__}: {_first_line(error)} They "
        "have no value; strata= can keep rare values in every resample."
        for error, times in batch.failures.most_common()[:3]
    ]


def describe_missing(
    evidence: Evidence,
    names: Sequence[str],
    batch: Batch,
    of_model: bool,
    explained: Sequence[tuple[Array, str]] = (),
) -> list[str]:
    """Write a sentence for each cause of missing values.

    `explained` pairs masks of components with what to say of them; ``{}`` stands for their names.
    """
    replicates = evidence.replicates
    labels = np.array(names, dtype=object)
    count = len(replicates)
    n_raised = batch.failures.counts.total()
    notes = describe_failures(batch, count)
    infinite = np.isinf(replicates)
    lost = np.isnan(replicates)
    if of_model:
        unknown = (
            "{} cannot be identified, because columns are constant or collinear. Drop a redundant "
            "column (one dummy of each set), or use result_.contrast."
        )
        diverge = (
            "{} diverged in {n} of {count} replicates, whose outcomes are separated; add a penalty."
        )
        vanish = (
            "{} had no value in {n} of {count} replicates, which lost a rare level, a class or "
            "rank. Merge rare levels or, for least squares, use scheme='wild'."
        )
    else:
        unknown = "{} has no value on the data."
        diverge = "{} was infinite in {n} of {count} replicates; check for division by zero."
        vanish = (
            "{} had no value in {n} of {count} replicates, which counts against the interval. If "
            "a rare class or group is lost, pass its labels as strata=."
        )
    causes = [
        *((mask, lost, text) for mask, text in explained),
        (np.isnan(evidence.estimate), lost, unknown),
        (infinite.any(axis=0), infinite, diverge),
        (lost.sum(axis=0) > n_raised, lost, vanish),
    ]
    told = np.zeros(len(labels), dtype=bool)
    for mask, affected, text in causes:
        if (mask := mask & ~told).any():
            n = affected[:, mask].any(axis=1).sum()
            notes.append(text.format(listing(labels[mask]), n=n, count=count))
        if affected is lost:
            told |= mask
    return notes


def report(notes: Sequence[str], on_data: list[Warning], in_replicates: Tally, count: int) -> None:
    """Issue one warning for `notes`, and one for each kind that the user's code raised."""
    own = Tally()
    own.add(on_data)
    for kind, warning in list((in_replicates.examples | own.examples).items())[:_MOST_KINDS]:
        times = in_replicates.counts[kind]
        places = ["on the full data"] * (kind in own.counts)
        places += [f"in {times} of {count} replicates"] * (times > 0)
        text = f"{warning} [Raised {' and '.join(places)}.]" if times else str(warning)
        try:
            warn(type(warning)(text))  # type: ignore[arg-type]
        except TypeError:  # a category with a constructor of its own
            warn(UserWarning(text))
    if notes:
        warn(BootstrapWarning(" ".join(notes)))


def _first_line(error: Exception) -> str:
    return (str(error).strip() or "no message").splitlines()[0][:200].rstrip(".") + "."
