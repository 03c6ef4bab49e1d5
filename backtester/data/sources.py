"""Where quotes come from: the sample, files, a DataFrame or Yahoo."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from backtester.data.membership import Spell
from backtester.data.reading import vendors
from backtester.data.reading.fields import Kind
from backtester.data.reading.quotes import Quotes
from backtester.data.reading.source import read_quotes
from backtester.data.reading.units import as_decimals, as_written
from backtester.data.settings import DataSettings, Series, is_table
from backtester.data.yahoo import SYMBOL, Yahoo
from backtester.data.yahoo_assets import downloaded_assets
from backtester.errors import InputError
from backtester.settings import suggest

SAMPLE = Path(__file__).with_name("sp500")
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
    settings: DataSettings,
    frames: dict[Kind, pd.DataFrame],
    tickers: Sequence[str] | None,
    spells: list[Spell],
    yahoo: Yahoo,
) -> Quotes:
    """``tickers`` and ``spells`` only save downloads."""
    if len(frames) > 1:
        raise InputError("prices and returns are each a source of data. Keep one.")
    paths: dict[Kind, Path | None] = {"prices": settings.prices, "returns": settings.returns}
    for kind, source in (frames or paths).items():
        if source is not None:
            quotes = read_quotes(source, kind, settings)
            if quotes.frame.shape[1] == 1 and vendors.YIELDS.fullmatch(quotes.frame.columns[0]):
                raise InputError(
                    f"{quotes.source} holds an interest rate, not {kind}. Name it under "
                    "data.risk_free."
                )
            return quotes
    if settings.sample:
        return replace(
            _bundled("prices", "prices"), source=SAMPLE_SOURCE, limits=list(SAMPLE_LIMITS)
        )
    if settings.yahoo:
        return downloaded_assets(settings, tickers, spells, yahoo)
    raise InputError("data has no source. Give one of sample, prices, returns and yahoo.")


def series_quotes(
    series: Series, assets: Quotes | None, settings: DataSettings, yahoo: Yahoo
) -> Quotes:
    """A column of the assets' quotes, or else a file, a series of the sample or a Yahoo ticker."""
    name, columns = series.source, [] if assets is None else assets.frame.columns
    if assets is not None and name in columns:
        return _column(assets, settings.unit, series)
    if is_table(name):
        quotes = read_quotes(name, None, series)
        if (
            series.column
            and quotes.frame.shape[1] == 1
            and vendors.fold(series.column) not in vendors.FIELDS
        ):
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


def cap_quotes(series: Series, settings: DataSettings, frames: dict[Kind, pd.DataFrame]) -> Quotes:
    """A file of market caps, or a field of the assets' own source."""
    if is_table(series.source):
        return read_quotes(series.source, "market caps", series)
    source = next(iter(frames.values()), settings.prices or settings.returns)
    if source is None:
        raise InputError(f"'{series.source}' is no file's name. Give a CSV, Excel or Parquet file.")
    return read_quotes(source, "market caps", settings.model_copy(update={"column": series.source}))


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

    with ParquetFile(SAMPLE / f"{name}.parquet") as file:
        frame = file.read(use_threads=False).to_pandas(use_threads=False)
    return Quotes(frame.set_axis(list(frame), axis=1), name, kind, in_decimals=True)
