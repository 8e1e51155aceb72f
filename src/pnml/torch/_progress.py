"""A progress bar over rows whose number may be unknown."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from pnml.torch._batches import expected_rows


@contextmanager
def counting(title: str, inputs: Any, shown: bool) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with each number of rows done."""
    if not shown:
        yield lambda rows: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as bar:
        yield partial(bar.advance, bar.add_task(title, total=expected_rows(inputs)))
