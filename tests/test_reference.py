"""Inference from R, SciPy, arch and NIST."""

import numpy as np
import pytest
from helpers import logistic
from sklearn.linear_model import PoissonRegressor, QuantileRegressor

from skboot import BootstrapClassifier, BootstrapRegressor, bootstrap, functionals
from skboot._inference.evidence import Evidence
from skboot._inference.inference import Inference
from skboot._inference.jackknife import Jackknife
from skboot._inference.values import Values
from skboot.schemes import Block, Residual, Wild, WildCluster
from skboot.schemes._block import optimal_length

B = 19_999


def check_moments_and_limits(case, result, prefix, methods):
    size = len(result.replicates)
    case.check(f"{prefix}se", result.standard_error, size)
    case.check(f"{prefix}bias", result.bias, size)
    # R centres its normal interval on the estimate less the bias.
    normal = result.conf_int(method="normal") - np.asarray(result.bias)[..., None]
    case.check(f"{prefix}ci_normal", normal, size)
    for method, key in methods.items():
        case.check(f"{prefix}ci_{key}", result.conf_int(method=method), size)


PLAIN = {"pivotal": "basic", "percentile": "percentile"}


@pytest.mark.parametrize("name", ["formula_city_ratio", "formula_insect_mean_ties"])
def test_interval_formulas(reference, name):
    case = reference[name]
    given = {key: np.reshape(value, (-1, 1)) for key, value in case["inputs"].items()}
    evidence = Evidence(
        *(Values(given[key].astype(float)) for key in ("estimate", "replicates", "jackknife")),
        estimate_se=np.sqrt(given["variance"][0]),
        replicate_se=np.sqrt(given["replicate_variances"]),
    )

    def limits(method):
        answers = Inference(evidence, method, "two-sided")
        return np.vstack([answers.conf_int(1 - level) for level in case["settings"]["levels"]])

    case.check("bias", evidence.moments()[0])
    case.check("se", evidence.moments()[1])
    case.check("acceleration", Jackknife.of(evidence).acceleration(0))
    case.check("plain_ci_normal", limits("normal"))
    for method in ("basic", "percentile", "studentized"):
        case.check(f"boot_ci_{method}", limits(method))
    if case["expected"]["n_tied"] in (0, [0]):
        case.check("boot_ci_bca", limits("bca"))
    else:  # ties count half, as in SciPy, whose ranks differ from ours by less than one
        ordered = np.sort(given["replicates"][:, 0])
        ranks = [
            [np.searchsorted(ordered, ends + slack) for slack in (-1e-9, 1e-9)]
            for ends in (limits("bca"), np.array(case["expected"]["scipy_ci_bca"]))
        ]
        assert (np.max(ranks, axis=0)[0] - np.min(ranks, axis=0)[1] <= 1).all()


def ratio_se(y, x, axis):
    r = y.sum(axis, keepdims=True) / x.sum(axis, keepdims=True)
    return np.sqrt(((y - r * x) ** 2).sum(axis)) / x.sum(axis)


def correlation_se(y, x, axis):
    a, b = ((v - v.mean(axis, keepdims=True)) / v.std(axis, keepdims=True) for v in (y, x))
    r = (a * b).mean(axis, keepdims=True)
    return np.sqrt(((a * b - r * (a**2 + b**2) / 2) ** 2).sum(axis)) / y.shape[axis]


@pytest.mark.parametrize(
    ("name", "se"),
    [
        ("stat_aircondit_mean", None),
        ("stat_grav_difference", None),
        ("stat_city_ratio", ratio_se),
        ("stat_law_correlation", correlation_se),
    ],
)
def test_smooth_statistics(reference, name, se):
    case = reference[name]
    y = case.y.to_numpy()
    if case["groups"]:
        data = (y[case.groups == 1], y[case.groups == 0])
    else:
        data = (y, *case.X.to_numpy().T)
    statistic = getattr(functionals, case["settings"]["statistic"])
    settings = {"paired": not case["groups"], "n_resamples": B, "random_state": 0}
    result = bootstrap(data, statistic, **settings)
    case.check("estimate", result.estimate)
    case.check("acceleration", Jackknife.of(result._evidence).acceleration(0))
    check_moments_and_limits(case, result, "", PLAIN | {"bca": "bca_midrank"})
    if se is not None:
        result = bootstrap(data, statistic, se=se, **settings)
    case.check("variance", result._evidence.estimate_se**2)
    case.check("ci_studentized", result.conf_int(method="studentized"), B)


def test_median(reference):
    case = reference["stat_rivers_median"]
    result = bootstrap(case.y, np.median, n_resamples=B, random_state=0)
    case.check("estimate", result.estimate)
    check_moments_and_limits(case, result, "", {})
    for method, key in (PLAIN | {"bca": "bca_midrank"}).items():
        (inner,), (outer,) = (case["expected"][f"{side}_ci_{key}"] for side in ("inner", "outer"))
        low, high = result.conf_int(method=method)
        assert outer[0] <= low <= inner[0]
        assert inner[1] <= high <= outer[1]


def fit(case, estimator=None, wrapper=BootstrapRegressor, **settings):
    model = wrapper(estimator, **{"n_resamples": B, "random_state": 0} | settings)
    return model.fit(case.X, case.y, case.weights, case.groups).result_


@pytest.mark.parametrize("name", ["ols_duncan", "wls_states"])
def test_least_squares_pairs(reference, name):
    case = reference[name]
    result = fit(case)
    assert result.names == case["terms"]
    case.check("coef", result.estimate)
    case.check("acceleration", Jackknife.of(result._evidence).acceleration(0))
    case.check("se_hc3", result._evidence.estimate_se)
    check_moments_and_limits(case, result, "pairs_", PLAIN | {"bca": "bca"})


@pytest.mark.parametrize("name", ["ols_duncan", "wls_states"])
def test_least_squares_studentized_by_hc0(reference, name):
    case = reference[name]
    root = np.ones(len(case.y)) if case.weights is None else np.sqrt(case.weights.to_numpy())
    X, y = np.c_[root, case.X * root[:, None]], case.y.to_numpy() * root

    def coef(X, y):
        return np.linalg.solve(X.T @ X, X.T @ y)

    def hc0(X, y):
        return np.linalg.norm(np.linalg.solve(X.T @ X, X.T) * (y - X @ coef(X, y)), axis=1)

    result = bootstrap((X, y), coef, se=hc0, paired=True, n_resamples=4999, random_state=0)
    case.check("pairs_ci_studentized", result.conf_int(method="studentized"), 4999)


@pytest.mark.parametrize("name", ["ols_duncan", "wls_states"])
@pytest.mark.parametrize(
    ("scheme", "key"),
    [
        *(
            (Wild(weights, "raw"), "se_hc0")
            for weights in ["rademacher", "mammen", "webb", "normal"]
        ),
        (Wild(residuals="hc2"), "se_hc2"),
        (Wild(), "se_hc3"),
        (Residual("raw"), "se_residual_raw"),
        (Residual(), "se_residual_leverage"),
        ("parametric", "se_classical"),
    ],
)
def test_limits_of_the_standard_error(reference, name, scheme, key):
    case = reference[name]
    result = fit(case, scheme=scheme, studentize=False)
    np.testing.assert_allclose(
        result.standard_error, case["expected"][key], rtol=4.5 / np.sqrt(2 * B)
    )


@pytest.mark.parametrize("solver", ["batched", "refit"])
@pytest.mark.parametrize("name", ["nist_norris", "nist_longley", "nist_wampler1"])
def test_certified(reference, name, solver):
    case = reference[name]
    model = BootstrapRegressor(scheme="residual", solver=solver, n_resamples=20).fit(case.X, case.y)
    np.testing.assert_allclose(model.result_.estimate, case["expected"]["coef"], rtol=1e-8)
    np.testing.assert_array_equal(model.estimator_.coef_, model.result_.estimate[1:])
    case.check("r2", model.score(case.X, case.y))


@pytest.mark.filterwarnings("ignore::skboot.exceptions.BootstrapWarning")
def test_longley_replicates_agree(reference):
    batched, refit = (
        fit(reference["nist_longley"], solver=solver, n_resamples=300).replicates
        for solver in ("batched", "refit")
    )
    assert np.isfinite(batched).mean() > 0.98
    np.testing.assert_allclose(batched, refit, rtol=1e-6)


@pytest.mark.filterwarnings("ignore:Setting penalty=None")
@pytest.mark.parametrize(
    ("name", "estimator", "wrapper", "size"),
    [
        ("logistic_mroz", logistic(), BootstrapClassifier, 1999),
        ("poisson_warpbreaks", PoissonRegressor(alpha=0), BootstrapRegressor, 1999),
        ("quantile_engel", QuantileRegressor(alpha=0), BootstrapRegressor, 599),
        ("cluster_grunfeld", None, BootstrapRegressor, B),
        ("cluster_igf", None, BootstrapRegressor, B),
    ],
)
def test_other_models_and_clusters(reference, name, estimator, wrapper, size):
    case = reference[name]
    scheme = "cluster" if case["groups"] else "pairs"
    result = fit(case, estimator, wrapper, n_resamples=size, scheme=scheme, studentize=False)
    case.check("coef", result.estimate)
    check_moments_and_limits(case, result, "pairs_", PLAIN)


@pytest.mark.parametrize("name", ["cluster_grunfeld", "cluster_igf"])
def test_exact_wild_cluster(reference, name):
    case = reference[name]
    result = fit(case, scheme=WildCluster("rademacher", "raw"))
    size = case["settings"]["wild_n_sign_vectors"]
    assert len(result.replicates) == size
    case.check("se_cr0", result.replicates.std(axis=0))
    case.check("se_cr1", result._evidence.estimate_se)
    case.check(
        "se_cr3_unscaled", fit(case, scheme="wild-cluster", n_resamples=9)._evidence.estimate_se
    )
    tests = [(result.contrast(t["term"]), t["null"]) for t in case["settings"]["wild_tests"]]
    case.check(
        "wild_p_inclusive", [term.p_values(null, method="restricted") for term, null in tests]
    )
    for (term, null), expected in zip(tests, case["expected"]["wild_p_unrestricted"], strict=True):
        assert term.p_values(null, method="symmetric") == pytest.approx(expected, abs=3 / size)


@pytest.mark.parametrize("kind", ["moving", "circular", "stationary"])
@pytest.mark.parametrize("name", ["block_nile_mean", "block_seatbelts_slope"])
def test_blocks(reference, name, kind):
    case = reference[name]
    settings = {"scheme": Block(case["settings"]["block_length"], kind), "studentize": False}
    if case["X"]:
        result = fit(case, **settings)
    else:
        result = bootstrap(case.y, np.mean, n_resamples=B, random_state=0, **settings)
    case.check("estimate", result.estimate)
    case.check(f"{kind}_se", result.standard_error, B)
    case.check(f"{kind}_bias", result.bias, B)
    if kind != "moving":
        columns = np.c_[case.y, case.X].T.astype(float)
        case.check(f"optimal_length_{kind}", [optimal_length(x, kind) for x in columns])
