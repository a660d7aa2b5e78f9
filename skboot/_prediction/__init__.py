"""The uncertainty of predictions. Instances of these classes are pickled with the model."""
