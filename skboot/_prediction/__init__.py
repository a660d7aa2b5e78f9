"""The uncertainty of predictions: confidence bands, and intervals for new observations."""
