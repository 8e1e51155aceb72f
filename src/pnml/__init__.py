"""Predictive normalized maximum likelihood: how far training data determine each prediction."""

import lazy_loader

# The names are listed in __init__.pyi. They load on first use, so that `pnml --help` is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
