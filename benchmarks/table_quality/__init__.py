"""The table estimators beside boosted trees, tuned linear models and MAPIE. See docs/results.md."""
