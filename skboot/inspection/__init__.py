"""Effects of the features on a fitted wrapper's predictions, with intervals.

Features are the columns of the X that you pass, before any preprocessing. The intervals count the
refitting of the whole pipeline. For a binary classifier, the outcome is the probability of the
second class.
"""

from skboot.inspection._dependence import partial_dependence
from skboot.inspection._effects import marginal_effects
from skboot.inspection._importance import permutation_importance

__all__ = ["marginal_effects", "partial_dependence", "permutation_importance"]
