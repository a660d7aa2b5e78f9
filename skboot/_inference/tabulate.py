"""Filling in a summary."""

from collections.abc import Callable

import numpy as np

from skboot._inference.components import name_of
from skboot._inference.evidence import Context, Evidence
from skboot._inference.inference import Inference
from skboot._inference.summary import Summary
from skboot._inference.values import Values
from skboot._support.text import listing
from skboot._support.types import Array

Transform = Callable[[Array], Array]


def tabulate(
    inference: Inference,
    names: list[str],
    context: Context,
    alpha: float,
    transform: Transform | None,
) -> Summary:
    """Gather the estimates, limits and p-values, with a note on anything unsolved."""
    limits = inference.conf_int(alpha)
    noise = inference.monte_carlo_error(alpha)
    shown = inference.evidence
    labels = np.array(names)
    notes = [*context.notes, *_doubts(labels, shown, limits, explained=bool(context.notes))]
    if transform is not None:
        with np.errstate(all="ignore"):
            shown = Evidence(
                Values(transform(shown.estimate[None])), Values(transform(shown.replicates))
            )
            limits, noise = _transformed(transform, labels, limits, noise)
        tests = "; p-values test zero before it" if context.selected is None else ""
        notes.append(f"Shown after {name_of(transform, 'the transform')}{tests}.")
    bias, se = shown.moments()
    columns = {"estimate": shown.estimate.copy(), "se": se, "bias": bias}
    columns |= {"lower": limits[:, 0], "upper": limits[:, 1]}
    if context.selected is None:
        columns["p_value"] = inference.p_values(np.zeros(len(se)))
    else:
        columns |= {"p_value": np.full(len(se), np.nan), "selection_frequency": context.selected}
    method = _describe(inference.methods, labels)
    count = len(shown.draws.raw)
    return Summary(
        names, columns, noise, context.scheme, method, count, alpha, notes, inference.smallest_p
    )


def _describe(methods: Array, labels: Array) -> str:
    usual, *others = sorted(dict.fromkeys(methods), key=lambda name: -(methods == name).sum())
    return "; ".join([usual, *(f"{m} for {listing(labels[methods == m], 3)}" for m in others)])


def _doubts(labels: Array, evidence: Evidence, limits: Array, explained: bool) -> list[str]:
    no_width = limits[:, 0] == limits[:, 1]
    missing = ~np.isfinite(evidence.replicates).all(axis=0) & (not explained)
    refused = np.isnan(limits[:, 0]) & ~np.isnan(evidence.estimate)
    doubts = {
        "The interval of {} has no width: it does not vary here, but may in new data.": no_width,
        "{} has no finite value in some replicates, which counts against the interval.": missing,
        "The bootstrap fails for {}, as for a sample's maximum.": refused,
    }
    if evidence.unseen is not None:
        doubts |= evidence.unseen.doubts(evidence.estimate, limits)
    return [text.format(listing(labels[mask])) for text, mask in doubts.items() if mask.any()]


def _transformed(
    transform: Transform, labels: Array, limits: Array, noise: Array
) -> tuple[Array, Array]:
    finite = np.isfinite(limits).all(axis=1)
    path = transform(np.linspace(limits[finite, 0], limits[finite, 1], 33))
    monotone = (path[1:] >= path[:-1]).all(axis=0) | (path[1:] <= path[:-1]).all(axis=0)
    if not monotone.all():
        raise ValueError(
            f"{name_of(transform, 'The transform')} is not defined and monotone within the "
            f"interval of {listing(labels[finite][~monotone])}, so it cannot map the limits. "
            "Use map."
        )
    moved = transform(limits + noise[:, None] / 2) - transform(limits - noise[:, None] / 2)
    return np.sort(transform(limits)), np.abs(moved).mean(axis=1)
