"""Holding rows out, and what is measured on them: splits, thresholds and metrics."""
