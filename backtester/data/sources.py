"""Where quotes come from: the sample, files, a DataFrame or Yahoo."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from backtester.data.membership import Spell
from backtester.data.reading import vendors
from backtester.data.reading.quotes import Kind, Quotes
from backtester.data.reading.source import read_quotes
from backtester.data.settings import DataSettings, Series, names_a_file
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


def series_quotes(series: Series, assets: Quotes | None, yahoo: Yahoo) -> Quotes:
    """A column of the assets' quotes, or else a file, a series of the sample or a Yahoo ticker."""
    name, columns = series.source, [] if assets is None else assets.frame.columns
    if assets is not None and name in columns:
        frame, in_decimals = assets.frame[[name]], assets.in_decimals
        if series.unit and not in_decimals:
            frame, in_decimals = frame / (100 if series.unit == "percent" else 1), True
        return Quotes(frame, f"column {name}", assets.kind, in_decimals, assets.fields)
    if names_a_file(name):
        quotes = read_quotes(Path(name), None, series)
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


def _bundled(name: str, kind: Kind) -> Quotes:
    frame = pd.read_parquet(SAMPLE / f"{name}.parquet")
    return Quotes(
        pd.DataFrame(frame.to_numpy(), frame.index, list(frame)), name, kind, in_decimals=True
    )
