"""The scikit-learn estimators, and how their work is sliced and spread."""
