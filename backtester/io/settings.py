"""The ``data`` block of a config."""

import codecs
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pandas as pd
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PrivateAttr,
    ValidationInfo,
    WrapValidator,
    field_validator,
    model_validator,
)

from backtester.data.calendar import Dated, first_day, last_day
from backtester.errors import PACKAGE
from backtester.settings import ConfigPath, Settings, config_folder

BUNDLED = PACKAGE / "data" / "sp500"
SOURCES = ("sample", "prices", "returns", "yahoo")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet")
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip", ".zst")
IN_MEMORY = "a DataFrame"
FOR_EVERY_FILE = ("encoding", "date_order", "decimal_mark", "dated", "timezone")
UNAMBIGUOUS = {
    "decimal_mark": "Give that cell one more decimal, as 1,000.0 for a thousand or 1,0000 for one",
    "date_order": "Write its dates as 2024-01-31",
}
"""Remedies within a file, for the keys of ``data`` that bind the source as well."""

TableLike: TypeAlias = Path | str | pd.DataFrame | pd.Series


class InMemory(str):
    """A DataFrame or Series where a file's name is expected. A saved config has only this text."""

    frame: pd.DataFrame | pd.Series


def names_a_file(text: str) -> bool:
    """Whether it names a file, a glob or a folder, and not a column or a ticker."""
    with suppress(OSError, ValueError):
        if Path(text).is_absolute() and Path(text).is_dir():
            return True
    return text.lower().endswith(TABLE_SUFFIXES + COMPRESSED_SUFFIXES)


def is_table(source: str) -> bool:
    return isinstance(source, InMemory) or names_a_file(source)


def _frame_or(value: Any, validate: Callable[[Any], Any]) -> Any:
    if isinstance(value, pd.DataFrame | pd.Series):
        source = InMemory(IN_MEMORY)
        source.frame = value
        return source
    return value if isinstance(value, InMemory) else validate(value)


def _beside_config(value: Any, info: ValidationInfo) -> Any:
    """A table's name as a path, and a column's or a ticker's as it is."""
    if not isinstance(value, str | Path):
        return value
    text = str(value).strip()
    path = config_folder(info) / (Path(text).expanduser() if text.startswith("~") else text)
    # A folder that is named like a ticker does not hide it.
    may_be_ticker = info.field_name in ("benchmark", "risk_free") and Path(text).name == value
    is_keyword = not text or (info.field_name, text) == ("benchmark_weights", "market_caps")
    if names_a_file(text):
        return str(path)
    is_folder = not (may_be_ticker or is_keyword) and names_a_file(str(path.absolute()))
    return str(path.absolute()) if is_folder else text


def _split_at_commas(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Source = Annotated[str, BeforeValidator(_beside_config), WrapValidator(_frame_or)]
TableSource = Annotated[ConfigPath, WrapValidator(_frame_or), PlainSerializer(lambda each: each)]
"""A path beside the config, or a DataFrame or Series. Every reader takes either."""
Ticker = Annotated[str, AfterValidator(str.strip)]
Tickers = Annotated[tuple[Ticker, ...], BeforeValidator(_split_at_commas)]


class Reading(Settings):
    """What settles an ambiguous file. A message names the key when one is needed."""

    column: str | None = None
    """The column or field to read, such as ``Adj Close``."""
    sheet: str | None = None
    """The name of the workbook's sheet to read."""
    date_order: Literal["day_first", "month_first"] | None = None
    """How to read a date such as 01/02/2024."""
    week_dated: Literal["at_start", "at_end"] | None = None
    """Whether a weekly row dated Saturday or Sunday opens its week or closes it."""
    decimal_mark: Literal["point", "comma"] | None = None
    """How to read a number such as 1,234."""
    unit: Literal["decimal", "percent", "log"] | None = None
    """Whether a return or a rate of 1% is written 0.01, 1 or as the logarithm of 1.01."""
    dated: Dated | None = None
    """Whether a weekly or monthly row stands for its whole period, or is that day's close."""
    encoding: str | None = None
    """The encoding of text that is not Unicode, such as ``cp1251`` or ``gbk``."""
    timezone: str | None = None
    """The market's zone, such as ``Asia/Tokyo``, if times were saved in UTC without saying so."""

    _data: "Reading | None" = PrivateAttr(default=None)

    def settling(self, key: str) -> Any:
        """What settles a doubt in this file: its own key, or else the ``data`` block's."""
        return getattr(self, key) or getattr(self._data, key, None)

    def within(self, data: "Reading | None") -> Self:
        """A copy that falls back on the ``data`` block for the keys that it leaves open."""
        copy = self.model_copy()
        copy._data = data and (data._data or data)
        return copy

    def remedy(self, key: str, choices: str) -> str:
        """The sentence that tells the user how to settle ``key``."""
        if key in UNAMBIGUOUS:
            return f"{UNAMBIGUOUS[key]}. Or, if the data agree, set data.{key} to {choices}."
        if key in FOR_EVERY_FILE:
            return f"Set data.{key} to {choices}."
        return f"Keep only the {key} that is meant, {choices}."

    def give_as(self, kind: str) -> str:
        """The sentence that tells the user how to have it read as prices or as returns."""
        return self.remedy("holds", kind)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except (LookupError, ValueError):
            raise ValueError(f"{name!r:.40} is no encoding. Try cp1251, gbk or big5.") from None

    @field_validator("timezone")
    @classmethod
    def _known_timezone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{name!r:.40} is no time zone. Write one as Asia/Tokyo.") from None


def for_another_file(data: Reading | None) -> Reading:
    """How to read a file that has no keys of its own. A column, sheet or unit is not passed on."""
    return Reading().within(data)


class Series(Reading):
    """An input beside the assets, such as a benchmark, with what settles how to read it."""

    source: Source
    """A column of the data, a file or a Yahoo ticker."""
    holds: Literal["prices", "returns", "annual_rate", "discount_rate"] | None = None
    """What the input's numbers are."""

    def remedy(self, key: str, choices: str) -> str:
        return f"Write it as {{source: {self.source}, {key}: ...}}, with {choices}."


class DataSettings(Reading):
    """Where the data come from, and which part of them is used."""

    sample: Literal["sp500"] | None = None
    """The bundled sample: daily prices of S&P 500 stocks, 2000 to 2012."""
    prices: TableSource | None = None
    """A file, folder or glob of prices, adjusted for splits and dividends."""
    returns: TableSource | None = None
    """A file, folder or glob of returns."""
    yahoo: Literal["sp500"] | Annotated[Tickers, Field(min_length=1)] | None = None
    """Tickers to download, or ``sp500`` for the index's members since ``start``."""
    start: date | None = None
    """The first date used. A month or a year stands for its first day."""
    end: date | None = None
    """The last date used. A month or a year stands for its last day."""
    benchmark: Source | Series | None = None
    """A column of the data, a file or a Yahoo ticker. The sample's own is SPY."""
    risk_free: Source | Series | None = None
    """Like the benchmark, or a constant such as ``2%`` a year. The sample's own is the T-bill."""
    factors: Source | Series | None = None
    """A file of dates by factor returns, such as one of Kenneth French's. ``RF`` is left out."""
    market_caps: Source | Series | None = None
    """A file of market capitalizations, or the name of their column in the source."""
    benchmark_weights: Source | Series | None = None
    """``market_caps``, or a file or folder of dated weights, such as an index fund's holdings."""
    characteristics: dict[str, Source | Series] | None = None
    """By name: a file with a value for each asset or dates by assets, or a field of the source."""
    corrections: TableSource | None = None
    """A file of corrections, applied on reading. The source itself is never changed."""
    delisting_return: float = Field(default=0.0, ge=-1, le=1)
    """What an asset earns after its series ends early, where the data do not say."""
    exclude_tickers: Tickers = ()
    """Assets to leave out."""
    exclude_dates: tuple[date, ...] = ()
    """Rows to leave out. The next row carries their move."""
    downloads: ConfigPath | None = None
    """The folder that keeps Yahoo's prices. The default is in the user's cache."""

    def remedy(self, key: str, choices: str) -> str:
        return f"Set data.{key} to {choices}."

    def give_as(self, kind: str) -> str:
        source, key = (self.prices, "prices") if self.prices else (self.returns, "returns")
        if not isinstance(source, Path):
            return f"Pass it as {kind}=, not {key}=, or name it under data.{kind}."
        option = f'--set "data.{kind}={source.absolute()}"'
        return f"Name it under data.{kind}, not data.{key}, or add to the command: {option}"

    def without_source(self) -> Self:
        """These settings without their source, for when a DataFrame takes its place."""
        return self.model_copy(update=dict.fromkeys(SOURCES))

    def with_frames(self, **frames: Any) -> Self:
        """These settings with ``prices`` or ``returns`` as their source, if one is given."""
        given = {key: frame for key, frame in frames.items() if frame is not None}
        return self.model_copy(update=DataSettings(**given)._sources()) if given else self

    def _sources(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in SOURCES}

    @field_validator("start", "end", mode="before", json_schema_input_type=str | int | None)
    @classmethod
    def _widen_month_or_year(cls, value: Any, info: ValidationInfo) -> Any:
        side = first_day if info.field_name == "start" else last_day
        return None if value is None else side(value)

    @field_validator("exclude_dates", mode="before")
    @classmethod
    def _as_texts(cls, value: Any) -> Any:
        days = _split_at_commas(value) if isinstance(value, str | list | tuple) else [value]
        texts = [str(day).removesuffix(" 00:00:00") for day in days]
        for text in texts:
            if not re.fullmatch(r"\d{4}-\d\d-\d\d", text):
                raise ValueError(f"{text!r:.40} is not valid. Write a date as 2012-08-31.")
        return texts

    @field_validator("factors", "benchmark_weights")
    @classmethod
    def _names_a_table(
        cls, value: str | Series | None, info: ValidationInfo
    ) -> str | Series | None:
        source = value.source if isinstance(value, Series) else value
        from_caps = info.field_name == "benchmark_weights"
        if source and not is_table(source) and not (from_caps and value == "market_caps"):
            other = "market_caps" if from_caps else "a glob such as factors/*.csv"
            raise ValueError(f"{source!r:.60} is no file's name. Give a file, or {other}.")
        return value

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        given = [key for key, source in self._sources().items() if source is not None]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} are each a source of data. Keep one.")
        if self.benchmark_weights == "market_caps" and not self.market_caps:
            raise ValueError("benchmark_weights are to come from market caps. Add market_caps.")
        if self.start and self.end and self.start > self.end:
            raise ValueError(f"start, {self.start}, is after end, {self.end}. Swap them.")
        return self
