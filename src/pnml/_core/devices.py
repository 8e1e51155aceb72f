"""The option `device`. PyTorch is imported only for a device that needs it."""

from collections.abc import Callable
from typing import Any, TypeVar

Built = TypeVar("Built")

# PyTorch's backend on the processor, which shows that it works where there is no GPU.
_TORCH_ON_CPU = "torch:cpu"


def uses_torch(device: Any) -> bool:
    return device is not None and str(device) != "cpu"


def check_device(device: Any) -> None:
    """Refuse a device that this machine cannot compute on."""
    if uses_torch(device):
        torch_device(device)


def torch_device(device: Any) -> Any:
    """The ``torch.device`` of this name, if it is there and has double precision."""
    try:
        import torch
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"device={device!r} needs PyTorch: pip install 'pnml[torch]'."
        ) from error
    try:
        found = torch.device("cpu" if device == _TORCH_ON_CPU else device)
    except (RuntimeError, TypeError) as error:
        raise ValueError(
            f"device must be 'cpu', or a PyTorch device such as 'cuda' or 'cuda:1', not {device!r}."
        ) from error
    if found.type == "mps":
        raise ValueError("Refits need double precision, which 'mps' lacks. Use device='cpu'.")
    try:
        torch.ones(1, dtype=torch.float64, device=found).item()
    except (AssertionError, ImportError, RuntimeError) as error:  # by kind of device and of build
        cause = str(error).partition("\n")[0][:120].rstrip(".")
        raise ValueError(
            f"The device {device!r} is not available here ({cause}). Use device='cpu'."
        ) from error
    return found


class PerDevice(dict[Any, Built]):
    """What `build` makes for each device, made at the first use of that device."""

    def __init__(self, build: Callable[[Any], Built]) -> None:
        self._build = build

    def __missing__(self, device: Any) -> Built:
        return self.setdefault(device, self._build(device))
