from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skboot import BootstrapRegressor
from skboot.plotting import CoefficientDisplay

X, y = load_diabetes(return_X_y=True, as_frame=True)
pipeline = make_pipeline(StandardScaler(), LinearRegression())
model = BootstrapRegressor(pipeline, random_state=0).fit(X, y)

CoefficientDisplay.from_estimator(model)
model.result_.plot(["age", "bmi", "s1"])
