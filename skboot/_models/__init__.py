"""A wrapped model: fitting its clones, reading their terms, and solving its resamples."""
