"""What users stored opens whole, and what they store now names nothing internal."""

import io
import pickle
import subprocess
import sys
import warnings

import cases
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skboot
from skboot._storage import state

pytestmark = pytest.mark.filterwarnings("ignore")
with warnings.catch_warnings(action="ignore"):
    OLD = pickle.loads(cases.FORMAT_1.read_bytes())


@pytest.fixture(scope="module")
def new():
    with warnings.catch_warnings(action="ignore"):
        return cases.build()


def assert_same(found, expected):
    for question, answer in expected.items():
        if answer.dtype.kind == "f":
            assert_allclose(found[question], answer, rtol=1e-9, atol=1e-12, err_msg=question)
        else:
            assert_array_equal(found[question], answer, err_msg=question)


@pytest.mark.parametrize("name", OLD)
def test_format_1_opens_whole(name):
    thing, expected = OLD[name]
    assert any(answer.tolist() != "refused" for answer in expected.values())
    assert_same(cases.answers(thing), expected)
    assert_same(cases.answers(pickle.loads(pickle.dumps(thing))), expected)


def test_format_1_keeps_its_automatic_rules():
    assert OLD["wild"][0].summary().method == "restricted"
    assert OLD["perfect"][0].conf_int()[0] == pytest.approx(0.025 ** (1 / 48))
    assert OLD["quantiles"][0].conf_int()[1, 1] == np.inf
    assert "p_value" in str(OLD["wild"][0].summary()) + str(OLD["summary"][0])
    assert "null of 1" in str(OLD["ratio"][0].summary())
    assert "p_value" not in str(OLD["clones"][0].summary())
    assert OLD["cluster"][0].fit(cases.X[:, :2], cases.y, groups=cases.groups).solver_ == "batched"


def test_format_1_opens_before_skboot_is_imported():
    code = "import pickle; print(pickle.loads(b'cskboot.inference.result\\nBootstrapResult\\n.'))"
    printed = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert printed.stdout.strip() == "<class 'skboot.BootstrapResult'>"


@pytest.mark.parametrize("name", OLD)
def test_a_pickle_names_only_public_classes(new, name):
    named = []

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            named.append(module)
            return super().find_class(module, name)

    thing = Watcher(io.BytesIO(pickle.dumps(new[name]))).load()
    assert {module for module in named if "skboot" in module} <= {"skboot", "skboot.schemes"}
    assert_same(cases.answers(thing), cases.answers(new[name]))


def test_a_newer_format_is_refused(new, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(state, "FORMAT", state.FORMAT + 1)
        stored = [pickle.dumps(new[name]) for name in ("pairs", "mean", "validation", "summary")]
    for each in stored:
        with pytest.raises(ValueError, match="newer skboot.*Upgrade"):
            pickle.loads(each)


def test_the_stored_entropy_makes_the_same_draws_again():
    first = pickle.loads(pickle.dumps(skboot.bootstrap(cases.y, np.mean, n_resamples=20)))
    longer = skboot.bootstrap(cases.y, np.mean, n_resamples=50, random_state=first.entropy)
    assert_allclose(longer.replicates[:20], first.replicates)
