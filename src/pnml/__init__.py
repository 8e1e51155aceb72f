"""Predictive normalized maximum likelihood: how far training data determine each prediction."""

import lazy_loader

# The names are listed in __init__.pyi. They load on first use, so that `pnml --help` is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# `from pnml import *` must neither load matplotlib nor hide the user's own `torch`.
__all__ = [name for name in __all__ if name not in ("plot", "torch")]
