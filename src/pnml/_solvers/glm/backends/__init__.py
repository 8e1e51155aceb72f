"""Where refits are computed. A backend owns the whole iteration of a batch."""

from typing import Any

from pnml._core.devices import check_device, uses_torch
from pnml._solvers.glm.backends.base import Backend
from pnml._solvers.glm.fit import Fit


def make_backend(fit: Fit, device: Any) -> Backend:
    """The backend that `device` names. Imports are late, as the routes import from here."""
    if uses_torch(device):
        check_device(device)
        from pnml._solvers.glm.backends.pytorch.backend import TorchBackend

        return TorchBackend(fit, device)
    from pnml._solvers.glm.backends.cpu import CpuBackend

    return CpuBackend(fit)
