"""The copies of a group are distinct groups, wherever their ids are held."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from skboot import bootstrap
from skboot.exceptions import BootstrapWarning
from skboot.schemes import Cluster

SEEDED = {"scheme": "cluster", "n_resamples": 39, "random_state": 0}
rng = np.random.default_rng(0)
USER = rng.permutation(np.repeat(np.arange(20), rng.integers(2, 6, 20)))
Y = rng.normal(size=20)[USER] + rng.normal(size=len(USER))
FRAME = pd.DataFrame({"user": USER, "y": Y, "visit": 10 * USER + np.arange(len(USER)) % 2})


def by_hand(ids):
    """Return the replicates of the mean of the ids' means, as a ratio that needs no ids."""
    share = 1 / pd.Series(Y).groupby(ids).transform("size").to_numpy()
    ratio = lambda a, b: a.sum() / b.sum()
    return bootstrap((Y * share, share), ratio, paired=True, groups=USER, **SEEDED).replicates


@pytest.mark.parametrize(
    "label",
    [
        lambda u: u,
        lambda u: u * 1.0,
        lambda u: u / 10,
        lambda u: u + 2**62,
        lambda u: u.astype("Int8"),
        lambda u: "u" + u.astype(str),
        lambda u: ("u" + u.astype(str)).astype("category"),
        lambda u: pd.Timestamp("2020-01-01") + pd.to_timedelta(u, "D"),
        lambda u: u.map(lambda k: k if k % 2 else str(k)),
    ],
)
def test_ids_of_any_type(label):
    frame = FRAME.assign(user=label(FRAME.user))
    statistic = lambda f: f.groupby("user", observed=True, sort=False).y.mean().mean()
    assert_allclose(
        bootstrap(frame, statistic, groups=frame.user, **SEEDED).replicates, by_hand(USER)
    )


@pytest.mark.parametrize(
    ("data", "statistic"),
    [
        (FRAME.set_index("user"), lambda f: f.groupby(level="user").y.mean().mean()),
        (FRAME.set_index(["user", "visit"]), lambda f: f.groupby("user").y.mean().mean()),
        (pd.Series(Y, USER), lambda s: s.groupby(level=0).mean().mean()),
        (
            pl.from_dict(FRAME.to_dict("list")),
            lambda f: f.group_by("user").agg(pl.mean("y"))["y"].mean(),
        ),
        (np.c_[USER, Y], lambda a: np.mean([a[a[:, 0] == u, 1].mean() for u in set(a[:, 0])])),
        (
            FRAME.to_records(index=False),
            lambda r: pd.Series(r["y"]).groupby(r["user"]).mean().mean(),
        ),
        (FRAME.assign(other=list(np.eye(len(Y)))), lambda f: f.groupby("user").y.mean().mean()),
        (FRAME.astype({"user": "category"}), lambda f: f.groupby(f.user.cat.codes).y.mean().mean()),
        (
            FRAME.assign(user=pd.to_datetime(USER, unit="D")),
            lambda f: f.groupby(f.user.dt.date).y.mean().mean(),
        ),
        ((USER, Y), lambda u, y: pd.Series(y).groupby(u).mean().mean()),
        ((FRAME.user, FRAME.y), lambda u, y: y.groupby(u).mean().mean()),
        (
            (pl.Series(USER.astype(str)), Y),
            lambda u, y: pd.Series(y).groupby(u.to_numpy()).mean().mean(),
        ),
    ],
)
def test_ids_in_any_place(data, statistic):
    result = bootstrap(data, statistic, paired=True, groups=USER, **SEEDED)
    assert_allclose(result.replicates, by_hand(USER))


def test_ids_nested_in_the_groups():
    result = bootstrap(FRAME, lambda f: f.groupby("visit").y.mean().mean(), groups=USER, **SEEDED)
    assert_allclose(result.replicates, by_hand(FRAME.visit))


def test_independent_samples():
    arms = FRAME[USER < 10], FRAME[USER >= 10]
    count = lambda a, b: [a.user.nunique(), b.user.nunique()]
    result = bootstrap(arms, count, paired=False, groups=[arm.user for arm in arms], **SEEDED)
    assert (result.replicates == 10).all()


@pytest.mark.parametrize(
    "statistic",
    [
        lambda f: (f.y * f.user.map(dict(enumerate(np.linspace(1, 2, 20))))).mean(),
        lambda f: f.y[f.user < 12].mean(),
        lambda f: f.y[f.user % 2 == 0].mean(),
        lambda f: f.y.corr(f.user),
        lambda f: f.y.corr(f.user, method="spearman"),
        lambda f: np.linspace(1, 2, 20)[f.user] @ f.y,
    ],
)
def test_a_statistic_that_reads_the_labels_keeps_them(statistic):
    result = bootstrap(FRAME, statistic, groups=USER, **SEEDED)
    kept = bootstrap(FRAME, statistic, groups=USER, **SEEDED | {"scheme": Cluster(relabel=False)})
    assert_allclose(result.replicates, kept.replicates)
    assert "reads the labels in 'user'" in " ".join(result.summary().notes)


def test_relabel_true_insists():
    noise = np.random.default_rng(1)
    result = bootstrap(
        FRAME[["user", "y"]],
        lambda f: f.user.nunique() + noise.random() / 2,
        groups=USER,
        **SEEDED | {"scheme": Cluster(relabel=True)},
    )
    assert (result.replicates.astype(int) == 20).all()


def test_missing_ids_single_precision_and_a_little_noise():
    gaps = FRAME.assign(user=FRAME.user.mask(np.arange(len(Y)) == 0))
    for data, count in [
        (gaps, lambda f: f.user.nunique()),
        (
            np.c_[USER, Y].astype(np.float32),
            lambda a: len(set(a[:, 0])) + a[:, 1].mean() / 1e3 + 0.1,
        ),
        (FRAME, lambda f: f.user.nunique() + np.random.default_rng().uniform(1e-9, 1e-3) / 10),
    ]:
        assert (bootstrap(data, count, groups=USER, **SEEDED).replicates.astype(int) == 20).all()


def test_an_index_that_is_not_needed_stays_fresh():
    aligning = lambda f: f.assign(z=f.y[f.y > 0]).z.mean()
    indexed, plain = (
        bootstrap(f, aligning, groups=USER, **SEEDED) for f in (FRAME.set_index("user"), FRAME)
    )
    assert_allclose(indexed.replicates, plain.replicates)


def test_merged_copies_that_cannot_be_helped_are_warned_of():
    with pytest.warns(BootstrapWarning, match="filter or look up beforehand"):
        bootstrap(FRAME, lambda f: f.user[f.user != 7].nunique(), groups=USER, **SEEDED)
