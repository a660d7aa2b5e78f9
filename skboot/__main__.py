"""An example on real data: ``python -m skboot``."""

from dataclasses import replace

from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression

from skboot import BootstrapRegressor


def main() -> None:
    """Print the coefficient table for scikit-learn's diabetes data."""
    data = load_diabetes(scaled=False)
    model = BootstrapRegressor(LinearRegression(), scheme="wild", random_state=0)
    model.fit(data.data, data.target)
    print(f"Diabetes progression of {len(data.target)} patients, by the {model.solver_} solver\n")
    # A data frame would bring its own names; this way the example needs no pandas.
    print(replace(model.summary(), names=["intercept", *data.feature_names]))


if __name__ == "__main__":
    main()
