"""Where refits are computed. A backend owns the whole iteration of a batch."""

from pnml._solvers.glm.backends.base import Backend
from pnml._solvers.glm.fit import Fit


def make_backend(fit: Fit, device: str) -> Backend:
    """The backend that `device` names."""
    if device != "cpu":
        raise ValueError(f"device must be 'cpu', not {device!r}.")
    from pnml._solvers.glm.backends.cpu import CpuBackend  # late, as its routes import from here

    return CpuBackend(fit)
