"""What skboot knows of scikit-learn's estimators: how to refit them, and how to read them."""
