"""Filling in a summary."""

from collections.abc import Callable

import numpy as np

from skboot._inference.auto import ON_THE_EDGE, on_the_edge
from skboot._inference.components import name_of
from skboot._inference.evidence import Evidence, Provenance
from skboot._inference.inference import Inference
from skboot._inference.summary import Summary
from skboot._inference.traits import Rule
from skboot._inference.values import Values
from skboot._support.text import listing
from skboot._support.types import Array

Transform = Callable[[Array], Array]


def tabulate(
    evidence: Evidence,
    inference: Inference,
    names: list[str],
    provenance: Provenance,
    alpha: float,
    null: Array | None,
    transform: Transform | None,
) -> Summary:
    """Gather the estimates, limits and any p-values, with a note on anything doubtful."""
    labels = np.array(names)
    limits = inference.conf_int(alpha)
    noise = inference.monte_carlo_error(alpha)
    doubts = _doubts(evidence, inference, limits, alpha, explained=bool(provenance.notes))
    notes = [str(note) for note in [*provenance.notes, *provenance.remarks]]
    notes += [
        text.format(listing(labels[mask])) for text, mask in doubts.items() if text and mask.any()
    ]
    shown = evidence
    if transform is not None:
        with np.errstate(all="ignore"):
            shown = Evidence(
                Values(transform(shown.estimate[None])), Values(transform(shown.replicates))
            )
            limits, noise = _transformed(transform, labels, limits, noise)
        tests = (
            ""
            if null is None
            else f"; p-values test {'the null' if null.any() else 'zero'} before it"
        )
        notes.append(f"Shown after {name_of(transform, 'the transform')}{tests}.")
    bias, se = shown.moments()
    columns = {
        "estimate": shown.estimate.copy(),
        "se": se,
        "bias": bias,
        "lower": limits[:, 0],
        "upper": limits[:, 1],
        "p_value": np.full(len(se), np.nan) if null is None else inference.p_values(null),
    }
    if evidence.traits.selection_frequency is not None:
        columns["selection_frequency"] = evidence.traits.selection_frequency
    return Summary(
        names=names,
        columns=columns,
        monte_carlo_error=noise,
        scheme=provenance.scheme,
        method=_describe(inference, labels),
        n_resamples=evidence.count,
        alpha=alpha,
        notes=notes,
        smallest_p=inference.smallest_p,
        shows_p_values=null is not None,
        null=null,
        n_rows=provenance.n_rows,
        n_groups=provenance.n_groups,
    )


def _describe(inference: Inference, labels: Array) -> str:
    methods = inference.methods
    usual, *others = sorted(dict.fromkeys(methods), key=lambda name: -(methods == name).sum())
    text = "; ".join([usual, *(f"{m} for {listing(labels[methods == m], 3)}" for m in others)])
    if (shares := inference.own_shares()).max() == 0:
        text = "t, for few replicates"
    elif shares.min() < 1:
        text += ", mixed with t for few replicates"
    return f"{text}, on the log scale" if inference.traits.log_scale else text


def _doubts(
    evidence: Evidence, inference: Inference, limits: Array, alpha: float, explained: bool
) -> dict[str, Array]:
    """Return each sentence that a summary may add, with the components that it holds for."""
    replicates = evidence.replicates
    se = evidence.moments()[1]
    ties = evidence.ties()
    varies = se > ties
    no_width = limits[:, 1] <= limits[:, 0] + ties
    biased = varies & evidence.biased() & (evidence.traits.rule is not Rule.SUBSAMPLE)
    doubts = {
        "The interval of {} has no width: it does not vary here, but may in new data.": (
            no_width & ~varies
        ),
        "The interval of {} has no width, since nearly all replicates lie on one value. With "
        "such a point mass it may cover too little.": no_width & varies,
        "The replicates of {} are biased by more than a standard error, as when a statistic "
        "counts repeated rows against a resample. The interval is only a rough guide.": biased,
        "{} has no finite value in some replicates, which counts against the interval.": (
            ~np.isfinite(replicates).all(axis=0) & (not explained)
        ),
        ON_THE_EDGE: on_the_edge(evidence),
    }
    return doubts | inference.widened(alpha)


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
