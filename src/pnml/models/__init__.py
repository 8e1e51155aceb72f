"""Hypothesis classes for the pNML estimators, and the interface for adding one."""

import lazy_loader

# The names are listed in __init__.pyi. They load on first use, as some need a compiler's import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
