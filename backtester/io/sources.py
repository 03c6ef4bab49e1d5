"""Where quotes come from: the sample, files, a DataFrame or Yahoo."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from backtester.data.market import Kind
from backtester.data.membership import Spell
from backtester.data.tickers import as_spelled_in
from backtester.errors import InputError
from backtester.io.checks import refuse_faults, wrong_cells
from backtester.io.corrections import corrected
from backtester.io.folders import read_quotes
from backtester.io.quotes import Quotes
from backtester.io.settings import BUNDLED, DataSettings, Reading, Series, TableLike, is_table
from backtester.io.units import as_decimals, as_written
from backtester.io.vendors.labels import ROLES, fold
from backtester.io.vendors.websites import published_rate
from backtester.io.yahoo.assets import downloaded_assets
from backtester.io.yahoo.client import SYMBOL, Yahoo
from backtester.settings import suggest

SAMPLE_BENCHMARK, SAMPLE_RISK_FREE = "SPY", "T-bill"
SAMPLE_SOURCE = (
    "The bundled S&P 500 sample: Yahoo Finance prices from QSTK 0.2.8 (BSD-3-Clause, Georgia Tech "
    "Research Corporation), with model-labelled corrections; T-bill returns from Kenneth R. French"
)
SAMPLE_LIMITS = (
    "The sample has only stocks that were in the index in 2008 or 2012. This survivorship bias "
    "raises returns, so compare the strategies with each other and not with SPY.",
    "The sample has no delisting returns, and its prices were rounded to two decimals.",
    "Dividends are missing for ACS, BDK, BJS, EQ, JAVA, NCC, NOVL, NVLS, PBG, PTV, ROH, SGP, SII, "
    "WB, WYE and XTO.",
)


def asset_quotes(
    settings: DataSettings, tickers: Sequence[str] | None, spells: list[Spell], yahoo: Yahoo
) -> Quotes:
    """The source, after its corrections. ``tickers`` and ``spells`` only save downloads."""
    if source := settings.prices or settings.returns:
        quotes = read_quotes(source, "prices" if settings.prices else "returns", settings)
        if quotes.frame.shape[1] == 1 and published_rate(quotes.frame.columns[0]):
            raise InputError(
                f"{quotes.source} holds an interest rate, not {quotes.kind}. Name it under "
                "data.risk_free."
            )
    elif settings.sample:
        quotes = replace(
            _bundled("prices", "prices"), source=SAMPLE_SOURCE, limits=[*SAMPLE_LIMITS]
        )
    elif settings.yahoo:
        quotes = downloaded_assets(settings, tickers, spells, yahoo)
    else:
        raise InputError("data has no source. Give one of sample, prices, returns and yahoo.")
    return corrected(quotes, settings.corrections, settings) if settings.corrections else quotes


def series_quotes(
    assets: Quotes | None, settings: DataSettings, yahoo: Yahoo, series: Series
) -> Quotes:
    """A column of the assets' quotes, or else a file, a series of the sample or a Yahoo ticker."""
    name, columns = series.source, [] if assets is None else assets.frame.columns
    if assets is not None and name in columns:
        return _column(assets, settings.unit, series)
    if is_table(name):
        quotes = read_quotes(name, None, series)
        if series.column and quotes.frame.shape[1] == 1 and fold(series.column) not in ROLES:
            quotes.frame.columns, quotes.fields = [series.column], set()
        return quotes
    if (
        assets is not None
        and assets.source == SAMPLE_SOURCE
        and name in (SAMPLE_BENCHMARK, SAMPLE_RISK_FREE)
    ):
        return _bundled(name, "prices" if name == SAMPLE_BENCHMARK else "returns")
    not_here = f"'{name}' is no file's name and no column of the data. " + (
        f"{suggest(name, columns)} " if len(columns) else ""
    )
    if not SYMBOL.fullmatch(name.upper()) or name.upper() in map(str.upper, columns):
        raise InputError(not_here.strip())
    try:
        return replace(yahoo.quotes([name.upper()]), fields={"Close"}, limits=[])
    except InputError as error:
        raise InputError(f"{not_here}{error}") from None


def table_or_field(series: Series, settings: DataSettings) -> tuple[TableLike, Reading]:
    """Where a per-asset input is, and how to read it: its own table, or a field of the source."""
    if is_table(series.source):
        return series.source, series
    if not (source := settings.prices or settings.returns):
        raise InputError(f"'{series.source}' is no file's name. Give a CSV, Excel or Parquet file.")
    return source, settings.model_copy(update={"column": series.source})


def cap_quotes(series: Series, settings: DataSettings, assets: Sequence[str]) -> Quotes:
    """Market caps, of which those of these assets are checked."""
    source, reading = table_or_field(series, settings)
    quotes = read_quotes(source, "market_cap", reading)
    is_used = pd.Index(as_spelled_in(assets, quotes.frame.columns)).isin(assets)
    used = replace(quotes, frame=quotes.frame.loc[:, is_used])
    wrong = (used.frame.to_numpy() < 0) | np.isinf(used.frame.to_numpy())
    refuse_faults(used, wrong_cells(used, wrong, "a market cap must be positive and finite"))
    caps = quotes.frame.to_numpy()
    return replace(quotes, frame=quotes.frame.where((caps > 0) & (caps < np.inf)))


def _column(assets: Quotes, unit: str | None, series: Series) -> Quotes:
    """One of the source's columns, in the series' own unit if it states one."""
    name = series.source
    column = replace(assets, frame=assets.frame[[name]], source=f"column {name}")
    if series.unit and name not in assets.signed:
        written = column.frame.to_numpy()
        if assets.kind == "returns" and assets.in_decimals:
            written = as_written(written, unit or "percent")
        column.frame = pd.DataFrame(as_decimals(written, series.unit), assets.frame.index, [name])
        column.in_decimals = True
    return column


def _bundled(name: str, kind: Kind) -> Quotes:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(BUNDLED / f"{name}.parquet") as file:
        frame = file.read(use_threads=False).to_pandas(use_threads=False)
    return Quotes(frame.set_axis(list(frame), axis=1), name, kind, in_decimals=True)
