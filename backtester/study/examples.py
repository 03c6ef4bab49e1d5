"""The example configs."""

from collections.abc import Iterator
from pathlib import Path

from backtester.errors import InputError
from backtester.files import write_atomically

PACKAGE = Path(__file__).parents[1]


def write_examples(folder: Path) -> Iterator[str]:
    """Copy each example that the folder lacks, and say what became of it."""
    # A wheel carries them inside the package; a checkout, beside it.
    examples = next(path for path in (PACKAGE, PACKAGE.parent) if (path / "configs").is_dir())
    for example in sorted((examples / "configs").glob("*.*")):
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
