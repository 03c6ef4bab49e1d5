"""Which tickers a study asks Yahoo for."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from backtester.data.membership import Spell
from backtester.data.tickers import spelling
from backtester.io.quotes import Quotes
from backtester.io.settings import DataSettings
from backtester.io.yahoo.client import Yahoo
from backtester.settings import some


def downloaded_assets(
    settings: DataSettings, tickers: Sequence[str] | None, spells: list[Spell], yahoo: Yahoo
) -> Quotes:
    start, end, today = (
        np.datetime64(day)
        for day in (settings.start or date.min, settings.end or date.max, date.today())
    )
    current = {spelling(spell.tickers[0]) for spell in spells if spell.end >= today}
    optional = {spelling(spell.tickers[0]) for spell in spells}
    if settings.yahoo == "sp500":
        symbols = sorted(
            {
                spelling(each.tickers[0])
                for each in spells
                if each.start <= end and each.end >= start
            }
        )
        chosen = set(map(spelling, tickers or symbols))
        symbols = (
            [each for each in symbols if each in chosen] if chosen <= set(symbols) else symbols
        )
    else:
        symbols = list(dict.fromkeys(each.upper() for each in settings.yahoo or ()))
        # A ticker that the user typed may be misspelt, unless it is known to have left.
        optional -= current
    excluded = set(map(spelling, settings.exclude_tickers))
    wanted = [each for each in symbols if spelling(each) not in excluded]
    quotes = yahoo.quotes(
        wanted, {each for each in wanted if spelling(each) in optional}, settings.end
    )
    if lost := [each for each in wanted if each not in quotes.frame]:
        quotes.notices.append(
            f"Yahoo has no prices for {len(lost)} of the {len(wanted)} tickers asked for, as after "
            f"a takeover or a failure: {some(lost)}."
        )
    return quotes
