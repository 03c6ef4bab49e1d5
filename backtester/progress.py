"""Progress on stderr."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")


def progress(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """Yield the items, with a bar that shows in a terminal or a notebook and nowhere else."""
    console = Console(stderr=True)
    hidden = not (console.is_terminal or console.is_jupyter)
    yield from track(items, description, total, console=console, transient=True, disable=hidden)
