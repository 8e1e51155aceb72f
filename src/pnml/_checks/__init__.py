"""Findings about a training table: whether a model fitted to it can be trusted."""
