"""The uncertainty of model scores."""
