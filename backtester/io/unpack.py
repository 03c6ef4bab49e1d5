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
from typing import IO, Any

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
    if (frame := frame_in(source)) is not None:
        index = frame.index
        is_dated = index.dtype.kind == "M" or any(map(is_written_date, map(str, index[:1])))
        is_numbered = index.equals(pd.RangeIndex(len(index)))
        if frame.shape[1] == index.nlevels == 1 and not is_dated and not is_numbered:
            frame = frame.rename_axis("ticker")
        yield Table.of_frame(frame, "the DataFrame", "")
        return
    for file in files_at(Path(str(source))):
        for table in tables_in(file, reading):
            if table.sheet is None or reading.sheet in (None, table.sheet):
                yield table


def tables_in(path: Path, reading: Reading) -> Iterator[Table]:
    """A file's table, a workbook's sheets or an archive's members."""
    name = str(path)
    with _blaming(name):
        size = path.stat().st_size
        _check_bytes(name, size, MAX_BYTES)
        limit = min(MAX_BYTES, max(TRUSTED_BYTES, MAX_EXPANSION * size))
        with path.open("rb") as file:
            start = file.read(8)
        if not start.startswith(_ZIP):
            opener = next(
                (how for magic, how in _DECOMPRESSORS.items() if start.startswith(magic)), None
            )
            content = _inflate(path, opener, limit) if opener else path.read_bytes()
            yield from _tables(content, name, limit, reading)
            return
        with zipfile.ZipFile(path) as archive:
            _check_bytes(name, sum(each.file_size for each in archive.infolist()), limit)
            members = sorted(archive.namelist())
            if {"[Content_Types].xml", "mimetype"} & set(members):
                yield from _sheets(path.read_bytes(), name, limit)
                return
            for member in filter(lambda each: _holds_data(PurePath(each)), members):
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


def _inflate(path: Path, opener: Callable[[Any], IO[bytes]], limit: int) -> bytes:
    """Decompress, measuring anything large before it is held in memory."""
    with opener(str(path)) as stream:
        content = stream.read(TRUSTED_BYTES)
        size = len(content)
        while block := stream.read(1 << 22):
            size += len(block)
            _check_bytes(str(path), size, limit)
    if size == len(content):
        return content
    with opener(str(path)) as stream:
        return stream.read(size)


def _tables(content: bytes, name: str, limit: int, reading: Reading) -> list[Table]:
    asset = ticker_in(PurePath(name).name)
    if content.startswith((_ZIP, _OLD_EXCEL)):
        return _sheets(content, name, limit)
    if content.startswith(_PARQUET):
        return [
            replace(Table.of_frame(_parquet(content, name, limit), name, asset), is_frame=False)
        ]
    if content.isascii():
        return [read_delimited(content, name, asset)]
    from bs4.dammit import UnicodeDammit

    stated = reading.settling("encoding")
    text = UnicodeDammit(content, user_encodings=["utf-8", stated or "cp1252", "latin-1"])
    table = read_delimited((text.unicode_markup or "").encode(), name, asset)
    if (used := str(text.original_encoding)) == stated or used.startswith("utf"):
        return [table]
    notice = f"{name}: not {stated or 'UTF-8'}, so read as {used}. If names are garbled, "
    return [replace(table, notices=(notice + "set data.encoding, as to cp1251 or gbk.",))]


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


def _sheets(content: bytes, name: str, limit: int) -> list[Table]:
    if content.startswith(_ZIP):
        _check_workbook(content, name, limit)
    sheets = pd.read_excel(
        io.BytesIO(content),
        sheet_name=None,
        header=None,
        dtype=object,
        na_filter=False,
        engine="calamine",
    )
    asset = ticker_in(PurePath(name).name)
    return [
        replace(
            Table.of_frame(cells, f"{name}, sheet '{sheet}'", asset),
            head=[],
            sheet=sheet,
            is_frame=False,
        )
        for sheet, cells in sheets.items()
        if cells.size
    ]


def _check_workbook(content: bytes, name: str, limit: int) -> None:
    """A sheet is held densely, so one stray cell far from the others can exhaust the memory."""
    with zipfile.ZipFile(io.BytesIO(content)) as workbook:
        _check_bytes(name, sum(each.file_size for each in workbook.infolist()), limit)
        for part in workbook.namelist():
            # A sheet's declared size may be wrong, and cells with only a format take no room.
            xml = workbook.read(part)
            xml = xml[: max(xml.rfind(b"v>"), xml.rfind(b"is>"), 0)]
            rows = max(map(int, re.findall(rb'row r="(\d+)"', xml)), default=0)
            for letters in set(re.findall(rb' r="([A-Z]+)\d+"[^/>]*>', xml)):
                columns = sum(26**i * (letter - 64) for i, letter in enumerate(letters[::-1]))
                if CELL_BYTES * rows * columns > limit:
                    raise InputError(
                        f"{name}: a sheet reaches to row {rows:,} and column {letters.decode()}, "
                        "past the limit for a file of its size. Delete any stray cell, or save it "
                        "as CSV."
                    )
