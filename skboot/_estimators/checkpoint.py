"""What lets ``fit`` go on from an earlier one, whether that ended or was interrupted."""

from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from skboot._data.fingerprint import fingerprint
from skboot._data.training import TrainingData
from skboot._run.options import REPLICATES
from skboot._solvers.finished import Finished
from skboot._storage.state import stored_as
from skboot._support.types import Array, Seed
from skboot.schemes._draws import Draws


@stored_as("checkpoint")
@dataclass(frozen=True, eq=False)
class Checkpoint:
    """Finished replicates, with digests of all that they depend on."""

    #: Of the data and of each setting, by name.
    digests: dict[str, int]
    entropy: int
    #: The values on the full data, which also show a change that no digest sees.
    observed: Array
    #: The scheme's own account of its draws.
    label: str
    names: list[str]
    stages: list[Finished]

    @property
    def worth_keeping(self) -> bool:
        """Whether any replicate has been finished without an error."""
        batches = [piece.batch for stage in self.stages for piece in stage.pieces]
        return any(batch.failures.counts.total() < len(batch.values) for batch in batches)

    def check(self, digests: dict[str, int], random_state: Seed) -> None:
        """Refuse other data or settings. A seed that is no integer stands for the earlier one."""
        changed = [name for name in digests if digests[name] != self.digests.get(name)]
        if isinstance(random_state, Integral) and random_state != self.entropy:
            changed.append("random_state")
        if changed:
            _refuse(", ".join(changed))

    def resume(self, observed: Array, draws: Draws) -> dict[str, Finished]:
        """Return the stages to go on from, which leave this checkpoint as it is."""
        size = np.abs(np.nan_to_num(observed)).max(initial=0)
        if observed.shape != self.observed.shape or not np.allclose(
            observed, self.observed, rtol=1e-5, atol=1e-9 * size, equal_nan=True
        ):
            _refuse("the estimate on the full data")
        stages = {
            name: Finished(list(stage.pieces))
            for name, stage in zip(self.names, self.stages, strict=True)
        }
        if draws.label != self.label:  # as when there are now replicates for all sign vectors
            stages.pop(REPLICATES, None)
        return stages

    def holding(self, stages: dict[str, Finished]) -> "Checkpoint":
        """Return the same checkpoint with these stages, and no jackknife that was outgrown."""
        outgrown = [name for name in stages if name.startswith("jackknife")][:-1]
        names = [name for name in stages if name not in outgrown]
        for name in names:
            stages[name].make_portable()
        return replace(self, names=names, stages=[stages[name] for name in names])


def digests_of(data: TrainingData, settings: dict[str, object]) -> dict[str, int]:
    """Digest what the replicates depend on, by the names that users know."""
    sampling = data.sampling
    assert sampling is not None
    given = {
        "X": data.X,
        "y": data.y,
        "sample_weight": data.weights,
        "groups": data.groups,
        "strata": sampling.strata,
        "frequencies": sampling.frequencies,
        "the second column of groups": sampling.other_groups,
        "the rows of weight zero": sampling.whole
        and [sampling.whole[0].strata, sampling.whole[0].groups],
        "the fit parameters": data.params | data.row_params,
    }
    return {name: fingerprint(value) for name, value in (given | settings).items()}


def _refuse(changed: str) -> None:
    raise ValueError(
        f"warm_start=True adds to the earlier replicates, so it needs the same data and settings, "
        f"but {changed} changed. Set warm_start=False to start afresh."
    )
