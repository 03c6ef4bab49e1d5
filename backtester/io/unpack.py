"""A path becomes tables: folders, globs, archives, workbooks, Parquet and text."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePath
from typing import Any

import pandas as pd
import pyarrow as pa

from backtester.errors import InputError
from backtester.io.dates import is_written_date
from backtester.io.delimited import read_delimited
from backtester.io.settings import InMemory, Reading, TableLike, names_a_file
from backtester.io.table import Table
from backtester.io.vendors.labels import ticker_in
from backtester.settings import suggest

MAX_BYTES = 2 << 30
MAX_EXPANSION = 200
TRUSTED_BYTES = 64 << 20
CELL_BYTES = 8

_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": partial(pa.CompressedInputStream, compression="zstd"),
}
_ZIP, _OLD_EXCEL, _PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"


def files_at(path: Path) -> list[Path]:
    """The file itself, or the data files of a folder or a glob."""
    with _blaming(str(path)):
        if path.is_file():
            return [path]
        folder = next(each for each in (path, *path.parents) if each.is_dir())
        patterns = ["*", "**/*"] if folder == path else [str(path.relative_to(folder))]
        for pattern in patterns:
            found = [each for each in folder.glob(pattern) if _holds_data(each) and each.is_file()]
            if found:
                return sorted(found)
        if folder == path:
            raise InputError(
                f"{path} holds no CSV, Excel or Parquet file. Name a folder that does."
            )
        others = [each.name for each in folder.iterdir() if each.is_dir() or _holds_data(each)]
    hint = suggest(path.relative_to(folder).parts[0], others) if others else "Check the path."
    raise InputError(f"{path}: no such file. {hint}")


def frame_in(source: TableLike) -> pd.DataFrame | None:
    """The DataFrame that stands in for a file, if one does."""
    given = source.frame if isinstance(source, InMemory) else source
    return None if isinstance(given, Path | str) else pd.DataFrame(given)


def name_of(source: TableLike) -> str:
    return str(source) if frame_in(source) is None else "the DataFrame"


def tables_at(source: TableLike, reading: Reading) -> Iterator[Table]:
    """A DataFrame's table, or those of a file, a folder or a glob."""
    if (frame := frame_in(source)) is None:
        for file in files_at(Path(str(source))):
            yield from tables_in(file, reading)
        return
    index = frame.index
    is_dated = index.dtype.kind == "M" or any(map(is_written_date, map(str, index[:1])))
    is_numbered = index.equals(pd.RangeIndex(len(index)))
    if frame.shape[1] == index.nlevels == 1 and not is_dated and not is_numbered:
        frame = frame.rename_axis("ticker")
    yield Table.of_frame(frame, "the DataFrame", "")


def tables_in(path: Path, reading: Reading) -> Iterator[Table]:
    """A file's table, a workbook's sheets or an archive's members."""
    name = str(path)
    with _blaming(name):
        _check_bytes(name, size := path.stat().st_size, MAX_BYTES)
        limit = min(MAX_BYTES, max(TRUSTED_BYTES, MAX_EXPANSION * size))
        content = path.read_bytes()
        for magic, opener in _DECOMPRESSORS.items():
            if content.startswith(magic):
                content = _decompressed(content, opener, name, limit)
        archive = _unzipped(content, name, limit)
        if not archive or {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            yield from _tables(content, name, limit, reading)
            return
        for member in sorted(archive.namelist()):
            if _holds_data(PurePath(member)):
                yield from _tables(archive.read(member), f"{name}/{member}", limit, reading)


@contextmanager
def within_memory(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(f"{name} does not fit in memory. Keep fewer assets or dates.") from None


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        with within_memory(name):
            yield
    except InputError:
        raise
    except Exception as error:  # Each library has errors of its own for a damaged file.
        cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error!s:.100})"
        raise InputError(f"{name} cannot be read: {cause}. Check it, or export it again.") from None


def _holds_data(path: PurePath) -> bool:
    return names_a_file(path.name) and not re.match(r"(?i)[.~]|readme|licen[cs]e", path.name)


def _check_bytes(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{name} is too large: the limit is {MAX_BYTES >> 30} GiB, also once decompressed, and "
            f"{MAX_EXPANSION} times a compressed file's size. Split it into a folder of files."
        )


def _decompressed(packed: bytes, opener: Callable[[Any], Any], name: str, limit: int) -> bytes:
    """The content. Anything large is measured before it is held in memory."""
    stream = opener(io.BytesIO(packed))
    size = len(content := stream.read(TRUSTED_BYTES))
    while block := stream.read(1 << 22):
        _check_bytes(name, size := size + len(block), limit)
    return bytes(content if size == len(content) else opener(io.BytesIO(packed)).read(size))


def _unzipped(content: bytes, name: str, limit: int) -> zipfile.ZipFile | None:
    if not content.startswith(_ZIP):
        return None
    archive = zipfile.ZipFile(io.BytesIO(content))
    _check_bytes(name, sum(each.file_size for each in archive.infolist()), limit)
    return archive


def _tables(content: bytes, name: str, limit: int, reading: Reading) -> list[Table]:
    asset = ticker_in(PurePath(name).name)
    if content.startswith((_ZIP, _OLD_EXCEL)):
        return _sheets(content, name, limit, reading.sheet)
    if content.startswith(_PARQUET):
        table = Table.of_frame(_parquet(content, name, limit), name, asset)
        return [replace(table, is_frame=False)]
    if content.isascii():
        return [read_delimited(content, name, asset)]
    from bs4.dammit import UnicodeDammit

    stated = reading.settling("encoding")
    text = UnicodeDammit(content, user_encodings=["utf-8", stated or "cp1252", "latin-1"])
    table = read_delimited((text.unicode_markup or "").encode(), name, asset)
    if (used := str(text.original_encoding)) != stated and not used.startswith("utf"):
        table.notices.append(
            f"not {stated or 'UTF-8'}, so read as {used}. If names are garbled, set "
            "data.encoding, as to cp1251 or gbk."
        )
    return [table]


def _parquet(content: bytes, name: str, limit: int) -> pd.DataFrame:
    from pyarrow.parquet import ParquetFile, read_metadata

    about = read_metadata(pa.BufferReader(content))
    groups = [about.row_group(i) for i in range(about.num_row_groups)]
    unpacked = sum(group.total_byte_size for group in groups)
    _check_bytes(name, max(unpacked, CELL_BYTES * about.num_rows * about.num_columns), limit)
    # As a dictionary, a text that fills a column is held once.
    texts = [each.path for each in about.schema if each.physical_type == "BYTE_ARRAY"]
    file = ParquetFile(pa.BufferReader(content), metadata=about, read_dictionary=texts)
    return file.read(use_threads=False).to_pandas(date_as_object=False, use_threads=False)


def _sheets(content: bytes, name: str, limit: int, chosen: str | None) -> list[Table]:
    if archive := _unzipped(content, name, limit):
        for part in archive.namelist():
            _check_reach(archive.read(part), name, limit)
    book, tables = pd.ExcelFile(io.BytesIO(content), "calamine"), []
    if chosen not in (None, *book.sheet_names):
        raise InputError(f"{name} has no sheet '{chosen}'. {suggest(chosen, book.sheet_names)}")
    for sheet in [chosen] if chosen else book.sheet_names:
        cells = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False)
        table = Table.of_frame(cells, f"{name}, sheet '{sheet}'", ticker_in(PurePath(name).name))
        tables += [replace(table, head=[], sheet=sheet, is_frame=False)] if cells.size else []
    return tables


def _check_reach(xml: bytes, name: str, limit: int) -> None:
    """Refuse a sheet with a cell far from the others, since every cell up to it takes memory."""
    # A sheet's declared size may be wrong, and cells with only a format take no room.
    xml = xml[: max(xml.rfind(b"v>"), xml.rfind(b"is>"), 0)]
    rows = max(map(int, re.findall(rb'row r="(\d+)"', xml)), default=0)
    for letters in set(re.findall(rb' r="([A-Z]+)\d+"[^/>]*>', xml)):
        columns = sum(26**i * (letter - 64) for i, letter in enumerate(letters[::-1]))
        if CELL_BYTES * rows * columns > limit:
            raise InputError(
                f"{name}: a sheet reaches to row {rows:,} and column {letters.decode()}, past the "
                "limit for a file of its size. Delete any stray cell, or save it as CSV."
            )
