"""Telling the user, once, what is missing and why."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skboot._inference.evidence import Evidence, Remark
from skboot._solvers.batch import Batch
from skboot._support.types import Array
from skboot._support.warnings import Tally, warn
from skboot.exceptions import BootstrapWarning

_MOST_KINDS = 10


class Wording(NamedTuple):
    """What to say of each kind of missing value. ``{}`` stands for the components' names."""

    unknown: str
    infinite: str
    lost: str


def describe_failures(batch: Batch) -> list[str | Remark]:
    """Write a sentence for each of the commonest errors that replicates raised."""
    return [
        f"{times} of {len(batch.values)} replicates raised {type(error).__name__}: "
        f"{_first_line(error)} They have no value. If they lost a rare level, merge it with "
        "another; strata= would keep it, but is right only if the design fixed its count."
        for error, times in batch.failures.most_common()[:3]
    ]


def describe_missing(
    evidence: Evidence,
    names: Sequence[str],
    batch: Batch,
    wording: Wording,
    explained: Sequence[tuple[Array, str]] = (),
) -> list[Remark]:
    """Write a sentence for each cause of missing values, other than errors.

    `explained` pairs masks of components with what to say of them; ``{}`` stands for their names.
    """
    replicates = evidence.replicates
    labels = np.array(names, dtype=object)
    notes: list[Remark] = []
    infinite = np.isinf(replicates)
    lost = np.isnan(replicates)
    causes = [
        *((mask, lost, text) for mask, text in explained),
        (np.isnan(evidence.estimate), lost, wording.unknown),
        (infinite.any(axis=0), infinite, wording.infinite),
        (lost.sum(axis=0) > batch.failures.counts.total(), lost, wording.lost),
    ]
    told = np.zeros(len(labels), dtype=bool)
    for mask, affected, text in causes:
        if (mask := mask & ~told).any():
            n = affected[:, mask].any(axis=1).sum()
            each = affected[:, mask].sum(axis=0).tolist()
            notes.append(Remark(text, labels[mask].tolist(), each, int(n), evidence.count))
        if affected is lost:
            told |= mask
    return notes


def report(notes: Sequence[str | Remark], on_data: list[Warning], batch: Batch) -> None:
    """Issue one warning for `notes`, and one for each kind that the user's code raised."""
    in_replicates = batch.warnings
    count = len(batch.values)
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
        warn(BootstrapWarning(" ".join(map(str, notes))))


def _first_line(error: Exception) -> str:
    return (str(error).strip() or "no message").splitlines()[0][:200].rstrip(".") + "."
