"""Objects that a scorer takes for a fitted model, and that answer with predictions made before."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from skboot._evaluation.scorers import Scorer, default_scoring
from skboot._support.compat import num_samples
from skboot._support.types import Array, Estimator, Table

METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


class Remembering:
    """A model that predicts once with each method, for scorers that all pass it the same X.

    Attributes
    ----------
    answers : dict of ndarray
        By the name of the method.
    """

    def __init__(self, model: Estimator):
        self._model = model
        self.answers: dict[str, Array] = {}

    def __getattr__(self, name: str) -> Any:
        if name == "_model":  # while it is unpickled
            raise AttributeError(name)
        attribute = getattr(self._model, name)
        if name == "score" and (own := self._own_score()):
            return partial(own, self)
        if name not in METHODS:
            return attribute

        def answer(X: Table) -> Array:
            return self._answer(name, attribute, X)

        answer.__name__ = name
        return answer

    def __sklearn_tags__(self) -> Any:
        return self._model.__sklearn_tags__()

    def _own_score(self) -> Callable[..., float] | None:
        """Return the model's ``score``, if that is known to go through ``predict``."""
        return {"r2": RegressorMixin.score, "accuracy": ClassifierMixin.score}.get(
            default_scoring(self._model)
        )

    def _answer(self, name: str, method: Callable[[Table], Array], X: Table) -> Array:
        if name not in self.answers:
            self.answers[name] = np.asarray(method(X))
        return self.answers[name].copy()


class HeldOut(Remembering):
    """Answers for each of some `rows` with the prediction of a fit that did not see it."""

    def __init__(
        self, model: Estimator, answers: dict[str, Array], rows: Array | slice = slice(None)
    ):
        super().__init__(model)
        self.answers = {name: table[rows] for name, table in answers.items()}

    def __getattr__(self, name: str) -> Any:
        attribute = super().__getattr__(name)
        answered = name in METHODS or (name == "score" and self._own_score())
        if callable(attribute) and not answered and not name.startswith("_"):
            raise ValueError(
                f"the scorer calls the model's {name}; name a scoring of its predictions"
            )
        return attribute

    def _answer(self, name: str, method: Callable[[Table], Array], X: Table) -> Array:
        if name not in self.answers or len(self.answers[name]) != num_samples(X):
            raise ValueError("the scorer predicts other rows than those that it is given")
        return self.answers[name].copy()


class Reader(NamedTuple):
    """How a scorer reads a model's predictions, so that others can be read without its checks."""

    method: str
    #: Of two classes, it takes the positive one's column or side.
    column: int | None
    negated: bool

    @classmethod
    def of(cls, scorer: Scorer, model: Estimator, X: Table, y: Array) -> "Reader":
        """Watch it read one model."""
        spy = Remembering(model)
        given = scorer.predictions(spy, X, y)
        method, answer = spy.answers.popitem()
        if answer.size != given.size:
            return cls(method, int(np.array_equal(given, answer[:, 1])), False)
        return cls(method, None, not np.array_equal(given.ravel(), answer.ravel()))

    def pick(self, answers: dict[str, Array]) -> Array:
        """Return what its metric is given, from a model's answers by method."""
        answer = np.asarray(answers[self.method])
        if self.column is not None:
            return answer[:, self.column]
        return -answer if self.negated else answer
