"""Telling whoever waits what a long fit is doing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Timer

# A fit that ends sooner than this shows nothing.
_PATIENCE_SECONDS = 2.0

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def step(doing: str) -> None:
    """Say what is being done from now on."""
    if listener := _listener.get():
        listener(doing)


@contextmanager
def listening(listener: Callable[[str], None]) -> Iterator[None]:
    """Hand each step to `listener`, in place of showing it."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def shown(doing: str) -> Iterator[None]:
    """Show the steps and the time taken on standard error, if that is a terminal or a notebook."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    if _listener.get() or not (console.is_terminal or console.is_jupyter):
        yield
        return
    columns = SpinnerColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
    # Standard output may be carrying results, so the line must not capture it.
    line = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    task, delay = line.add_task(doing), Timer(_PATIENCE_SECONDS, line.start)
    delay.start()
    try:
        with listening(lambda step: line.update(task, description=f"{doing}: {step}")):
            yield
    finally:
        delay.cancel()
        delay.join()
        if line.live.is_started:
            line.stop()
