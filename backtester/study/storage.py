"""A record as the files of a run's folder, and back."""

import json
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from backtester.config.window import WindowSettings
from backtester.data.calendar import ROWS_A_YEAR
from backtester.engine.record import TRACKING_ERROR, Record, RunMetadata
from backtester.errors import InputError
from backtester.study.tables import from_csv

FORMAT_VERSION = 3
TABLES = tuple(field.name for field in fields(Record) if field.name != "metadata")
WIDE_TABLES = ("returns", "reference", "books", "books_reference")
TEXT_COLUMNS = ("setting", "strategy", "asset", "ticker", "kind", "detail", "limit")
FILES = (
    *("report.html", "run.json", "resolved.yaml", "summary.csv", "comparisons.csv"),
    *(f"{name}.csv" for name in TABLES if not name.startswith("books")),
)
"""What every run writes, whatever its data."""
ADDED_SINCE_FORMAT_1 = {
    "losses": ["loss"],
    "scores": ["bias", "qlike", "scale_free"],
    "flagged": ["asset", "kind", "weight", "contribution"],
    "exposures": ["limit", "value", "low", "high"],
}


def file_name(table: str, metadata: RunMetadata) -> str:
    """The books are named by their frequency, as in daily_returns.csv."""
    names = {"books": "returns", "books_reference": "reference"}
    return f"{metadata.books_frequency}_{names[table]}.csv" if table in names else f"{table}.csv"


def record_files(record: Record, home: str) -> dict[str, bytes | pd.DataFrame]:
    """``home`` leads from the run's folder to that of the study's own files."""
    tables = {name: getattr(record, name) for name in TABLES}
    description = {
        "format_version": FORMAT_VERSION,
        **record.metadata.model_dump(mode="json"),
        "folder": home,
        "rows": {name: len(table) for name, table in tables.items()},
        "modules": sorted(record.metadata.modules),
    }
    modules = {f"modules/{name}": source for name, source in record.metadata.modules.items()}
    return {file_name(name, record.metadata): table for name, table in tables.items()} | {
        "run.json": (json.dumps(description, indent=1) + "\n").encode(),
        "resolved.yaml": _resolved(description).encode(),
        **modules,
    }


def way_to(home: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(home.resolve(), folder.resolve())).as_posix()
    except ValueError:  # They are on different drives.
        return home.as_posix()


class _Dumper(yaml.SafeDumper):
    """Quotes all text, since a config's rules for what is a number are not quite YAML's."""

    def represent_str(self, text: str) -> yaml.ScalarNode:
        plain = text.isidentifier()
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if plain else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


def _resolved(description: dict[str, Any]) -> str:
    notes = ["This runs the study again: backtester run resolved.yaml"]
    if description["unrecorded"]:
        notes = [
            "This cannot run the study again until it is completed:",
            *description["unrecorded"],
            f"The hash of its data is {description['data_hash']}.",
        ]
    config = {"folder": description["folder"]} | description["config"]
    text = yaml.dump(config, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
    return "".join(f"# {' '.join(note.split())}\n" for note in notes) + text


def read_record(folder: Path) -> tuple[Record, Path | None]:
    """The record, and the folder of the study's own files."""
    path = folder / "run.json"
    if not path.is_file():
        raise InputError(f"{folder} has no run.json. Give a folder that `backtester run` wrote.")
    try:
        description = json.loads(path.read_bytes())
        if (version := description["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade backtester."
            )
        copies = {name: folder / "modules" / name for name in description.get("modules", ())}
        description["modules"] = {
            name: copy.read_bytes()
            for name, copy in copies.items()
            if copy.is_file() and copy.resolve().is_relative_to(folder.resolve() / "modules")
        }
        if description.get("active"):  # Format 2 had no other objective to tell from variance.
            description["objective"] = TRACKING_ERROR
        metadata = RunMetadata.model_validate(
            description if version > 1 else _metadata_of_format_1(description)
        )
        tables = {}
        for name in TABLES:
            if version == FORMAT_VERSION or name in description["rows"]:
                path = folder / file_name(name, metadata)
                tables[name] = _read_table(path, name, description["rows"][name])
        record = Record(metadata, **_tables_that_older_formats_lack(tables) | tables)
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{path} is missing or damaged ({cause}). Restore it, or run the study again."
        ) from None
    home = description.get("folder", ".")
    return record, None if home == "." else (folder / home).resolve()


def _read_table(path: Path, name: str, rows: int) -> pd.DataFrame:
    if name in WIDE_TABLES:
        table = from_csv(path, text=["setting"], dates=["date"])
        table = table.set_index([key for key in ("setting", "draw", "date") if key in table])
        table = table.astype(float)
    elif name in ("rebalances", "validation"):  # An estimator names their other columns.
        table = from_csv(path, ["setting", "strategy", "skipped"], dates=["date"])
    else:
        table = from_csv(path, TEXT_COLUMNS, dates=["date", "period"])
    if len(table) != rows:
        raise ValueError(f"it has {len(table)} rows of {rows}")
    return table


def _metadata_of_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """Its books were kept at the window's frequency, so that is what it goes on being judged by."""
    frequency, config = old["frequency"], old["config"]

    def longest_window(label: str) -> dict[str, Any]:
        own = config["strategies"][label].get("window", {})
        blocks = {"window": config["window"], f"strategies.{label}.window": own}
        windows = []
        for values in old["settings"].values() or [{}]:
            common, own = (
                WindowSettings(**values.get(place, block) | _under(place, values))
                for place, block in blocks.items()
            )
            windows.append(
                own.resolve(frequency, common.model_copy(update={"frequency": frequency}))
            )
        window = max(windows, key=lambda each: each.length / ROWS_A_YEAR[each.frequency])
        return {"window_frequency": window.frequency, "window_length": window.length}

    return old | {
        "config": config | {"evaluation": {"frequency": frequency}},
        "strategies": {k: v | longest_window(k) for k, v in old["strategies"].items()},
        "books_frequency": frequency,
        "books_per_year": old["periods_per_year"],
        "evaluation": {"frequency": frequency},
        "unrecorded": ["Release 0.1.0 made this run. Set folder to that of the study's files."],
    }


def _under(place: str, values: dict[str, Any]) -> dict[str, Any]:
    inside = (key for key in values if key.startswith(f"{place}."))
    return {key.removeprefix(f"{place}."): values[key] for key in inside}


def _tables_that_older_formats_lack(tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    leading = tables["weights"].drop(columns=["asset", "weight"]).iloc[:0]
    empty = {k: leading.reindex(columns=[*leading, *v]) for k, v in ADDED_SINCE_FORMAT_1.items()}
    return empty | {"books": tables["returns"], "books_reference": tables["reference"]}
