"""Saved models: writing the present format, and reading every format there has been."""
