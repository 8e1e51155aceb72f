"""The figures of both papers, computed afresh."""
