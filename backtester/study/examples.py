"""The example configs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from backtester.config.loader import read_file
from backtester.errors import PACKAGE, InputError
from backtester.files import write_atomically

# A wheel carries the configs inside the package; a checkout, beside it.
EXAMPLES = next(
    path / "configs" for path in (PACKAGE, PACKAGE.parent) if (path / "configs").is_dir()
)


def default_strategies() -> dict[str, Any]:
    return read_file(EXAMPLES / "compare_estimators.yaml").values["strategies"]


def write_examples(folder: Path) -> Iterator[str]:
    """Copy each example that the folder lacks, and say what became of it."""
    for example in sorted(EXAMPLES.glob("*.*")):
        target = folder / example.name
        if target.exists() or target.is_symlink():
            yield f"kept   {target}"
            continue
        try:
            write_atomically(target, example.read_bytes())
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(
                f"Cannot write into {folder}: {error.strerror}. Choose another folder."
            ) from None
        yield f"wrote  {target}"
