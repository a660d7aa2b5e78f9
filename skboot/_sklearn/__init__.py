"""All that skboot knows of scikit-learn's estimators, and all interception of their fits."""
