"""Where quotes come from: the sample, files, a DataFrame or Yahoo."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
from platformdirs import user_cache_path

from backtester.data.benchmark import Spell
from backtester.data.market import Kind
from backtester.data.tickers import spelling
from backtester.errors import InputError
from backtester.io.corrections import corrected
from backtester.io.frames import Quotes
from backtester.io.quotes import read_quotes
from backtester.io.settings import BUNDLED, DataSettings, Series, is_table
from backtester.io.units import as_decimals
from backtester.io.vendors.labels import ROLES, fold
from backtester.io.vendors.websites import published_rate
from backtester.io.yahoo.client import SYMBOL, Yahoo
from backtester.settings import some, suggest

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


class Sources:
    """The quotes of a study's assets, and of the series beside them."""

    def __init__(self, settings: DataSettings, refresh: bool = False, session: object = None):
        folder = settings.downloads or user_cache_path("backtester") / "yahoo"
        self.settings, self.yahoo = settings, Yahoo(folder, refresh, session)

    def assets(self, tickers: Sequence[str] | None, spells: list[Spell]) -> Quotes:
        """The source, after its corrections. ``tickers`` and ``spells`` only save downloads."""
        settings = self.settings
        if source := settings.prices or settings.returns:
            quotes = read_quotes(source, "prices" if settings.prices else "returns", settings)
            if quotes.frame.shape[1] == 1 and published_rate(quotes.frame.columns[0]):
                cause = f"{quotes.source} holds an interest rate, not {quotes.kind}"
                raise InputError(f"{cause}. Name it under data.risk_free.")
        elif settings.sample:
            quotes = _bundled("prices", "prices")
            quotes.source, quotes.limits = SAMPLE_SOURCE, [*SAMPLE_LIMITS]
        elif settings.yahoo:
            quotes = self._downloaded(tickers, spells)
        else:
            raise InputError("data has no source. Give one of sample, prices, returns and yahoo.")
        return corrected(quotes, settings.corrections, settings) if settings.corrections else quotes

    def series(self, series: Series, assets: Quotes | None) -> Quotes:
        """A column of the assets' quotes, or else a file, a series of the sample or a ticker."""
        name, columns = series.source, [] if assets is None else list(assets.frame.columns)
        if assets is not None and name in columns:
            return _column(assets, self.settings.unit, series)
        if is_table(name):
            quotes = read_quotes(name, None, series)
            if series.column and quotes.frame.shape[1] == 1 and fold(series.column) not in ROLES:
                quotes.frame.columns, quotes.fields = [series.column], set()
            return quotes
        if self.settings.sample and name in (SAMPLE_BENCHMARK, SAMPLE_RISK_FREE):
            return _bundled(name, "prices" if name == SAMPLE_BENCHMARK else "returns")
        hint = suggest(name, columns) if columns else ""
        not_here = f"'{name}' is no file's name and no column of the data. {hint}".strip()
        if not SYMBOL.fullmatch(name.upper()) or name.upper() in map(str.upper, columns):
            raise InputError(not_here)
        try:
            return replace(self.yahoo.quotes([name.upper()]), fields={"Close"}, limits=[])
        except InputError as error:
            raise InputError(f"{not_here} {error}") from None

    def _downloaded(self, tickers: Sequence[str] | None, spells: list[Spell]) -> Quotes:
        settings, today = self.settings, np.datetime64(date.today())
        optional = {spelling(each.tickers[0]) for each in spells}
        if settings.yahoo == "sp500":
            start, end = map(np.datetime64, (settings.start or date.min, settings.end or date.max))
            members = {spelling(x.tickers[0]) for x in spells if x.start <= end and x.end >= start}
            chosen = set(map(spelling, tickers or members))
            symbols = sorted(chosen if chosen <= members else members)
        else:
            symbols = list(dict.fromkeys(each.upper() for each in settings.yahoo or ()))
            # A ticker that the user typed may be misspelt, unless it is known to have left.
            optional -= {spelling(each.tickers[0]) for each in spells if each.end >= today}
        excluded = set(map(spelling, settings.exclude_tickers))
        wanted = [each for each in symbols if spelling(each) not in excluded]
        may_be_unknown = {each for each in wanted if spelling(each) in optional}
        quotes = self.yahoo.quotes(wanted, may_be_unknown, settings.end)
        if lost := [each for each in wanted if each not in quotes.frame]:
            quotes.notices.append(
                f"Yahoo has no prices for {len(lost)} of the {len(wanted)} tickers asked for, as "
                f"after a takeover or a failure: {some(lost)}."
            )
        return quotes


def _column(assets: Quotes, unit: str | None, series: Series) -> Quotes:
    """One of the source's columns, in the series' own unit if it states one."""
    name, frame = series.source, assets.frame[[series.source]]
    if not series.unit or name in assets.with_percent_signs:
        return replace(assets, frame=frame, source=f"column {name}")
    if assets.kind == "returns" and assets.in_decimals and unit != "decimal":
        frame = np.log1p(frame) if unit == "log" else 100 * frame  # As the file has it.
    frame = as_decimals(frame, series.unit)
    return replace(assets, frame=frame, source=f"column {name}", in_decimals=True)


def _bundled(name: str, kind: Kind) -> Quotes:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(BUNDLED / f"{name}.parquet") as file:
        table = file.read(use_threads=False)
    dates = pd.DatetimeIndex(table["date"].to_numpy(), name="date")
    table = table.drop_columns("date")
    frame = pd.DataFrame(
        np.array([x.to_numpy() for x in table.columns]).T, dates, table.column_names, copy=False
    )
    return Quotes(frame, name, kind, in_decimals=True)
