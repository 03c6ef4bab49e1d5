"""A record as the files of a run's folder, and back."""

import json
from dataclasses import fields
from pathlib import Path

import pandas as pd

from backtester.engine.record import Facts, Record
from backtester.errors import InputError
from backtester.study.tables import from_csv, to_csv

FORMAT_VERSION = 1
TABLES = tuple(field.name for field in fields(Record) if field.name != "facts")
TEXT_COLUMNS = ("setting", "strategy", "asset", "ticker", "kind", "detail", "skipped")
WIDE_TABLES = ("returns", "reference", "books", "books_reference")


def record_files(record: Record) -> dict[str, bytes]:
    tables: dict[str, pd.DataFrame] = {name: getattr(record, name) for name in TABLES}
    description = {
        "format_version": FORMAT_VERSION,
        **record.facts.model_dump(mode="json"),
        "rows": {name: len(table) for name, table in tables.items()},
    }
    files = {f"{name}.csv": to_csv(table) for name, table in tables.items()}
    return files | {"run.json": (json.dumps(description, indent=1) + "\n").encode()}


def read_record(folder: Path) -> Record:
    path = folder / "run.json"
    if not path.is_file():
        raise InputError(f"{folder} has no run.json. Give a folder that `backtester run` wrote.")
    try:
        description = json.loads(path.read_bytes())
        if description["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {description['format_version']}, and this release "
                f"reads up to {FORMAT_VERSION}. Upgrade backtester."
            )
        facts, tables = Facts.model_validate(description), {}
        for name in TABLES:
            path = folder / f"{name}.csv"
            tables[name] = _read_table(path, name in WIDE_TABLES, description["rows"][name])
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{path} is missing or damaged ({cause}). Restore it, or run the study again."
        ) from None
    return Record(facts, **tables)


def _read_table(path: Path, wide: bool, rows: int) -> pd.DataFrame:
    if wide:
        table = from_csv(path, text=["setting"], dates=["date"])
        table = table.set_index([key for key in ("setting", "draw", "date") if key in table])
        table = table.astype(float)
    else:
        table = from_csv(path, TEXT_COLUMNS, dates=["date", "period"])
    if len(table) != rows:
        raise ValueError(f"it has {len(table)} rows of {rows}")
    return table
