"""Progress on stderr."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")


def progress(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """Yield the items, with a bar that shows in a terminal or a notebook and nowhere else."""
    console = Console(stderr=True)
    if console.is_jupyter:
        yield from _in_notebook(items, total, description)
    else:
        hidden = not console.is_terminal
        yield from track(items, description, total, console=console, transient=True, disable=hidden)


def _in_notebook(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """A line that is rewritten in place. Rich's own bar would need ipywidgets."""
    from IPython.display import display

    line = display({"text/plain": f"{description} 0%"}, raw=True, display_id=True)
    try:
        for done, item in enumerate(items, start=1):
            if (percent := 100 * done // total) > 100 * (done - 1) // total:
                line.update({"text/plain": f"{description} {percent}%"}, raw=True)
            yield item
    finally:
        line.update({"text/plain": ""}, raw=True)
