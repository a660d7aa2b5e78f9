"""Both solvers on a cluster of worker processes."""

import os
from pathlib import Path

import pytest
from helpers import regress
from joblib import parallel_config
from numpy.testing import assert_allclose

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        protocol="tcp",
        processes=True,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        worker_dashboard_address="127.0.0.1:0",
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


@pytest.mark.parametrize("solver", ["batched", "refit"])
def test_same_replicates_with_the_data_sent_once(client, linear, monkeypatch, solver):
    sent, scatter = [], client.scatter
    monkeypatch.setattr(
        client, "scatter", lambda data, **k: sent.append(data) or scatter(data, **k)
    )
    model = regress(solver=solver, statistic=lambda m: os.getpid())
    with parallel_config(backend="dask"):
        remote = model.fit(*linear).coef_replicates_
    assert os.getpid() not in model.result_.replicates
    assert len(sent) == 3  # for the replicates, the jackknife and studentizing
    assert_allclose(remote, regress(solver=solver).fit(*linear).coef_replicates_, atol=1e-13)


@pytest.mark.parametrize("solver", ["batched", "refit"])
def test_a_worker_that_dies(client, linear, tmp_path, solver):
    parent, grave = os.getpid(), str(tmp_path / "died")

    def statistic(model):
        if os.getpid() != parent and not Path(grave).exists():
            Path(grave).touch()
            os._exit(1)
        return model.coef_

    client.wait_for_workers(2, timeout=60)
    with parallel_config(backend="dask"):
        result = regress(solver=solver, statistic=statistic).fit(*linear).result_
    assert Path(grave).exists()
    assert_allclose(result.replicates, regress().fit(*linear).coef_replicates_, atol=1e-12)
