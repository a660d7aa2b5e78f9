"""The one model that skboot adds to scikit-learn's: least squares with effects absorbed."""
