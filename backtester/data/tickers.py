"""The one matcher of tickers, for every input that names assets."""

import re
from collections.abc import Collection, Iterable


def spelling(ticker: str) -> str:
    """The form in which BRK.B, BRK-B and brk/b are the same."""
    return re.sub(r"[./]", "-", ticker.upper().rstrip("."))


def as_spelled_in(assets: Collection[str], tickers: Iterable[str]) -> list[str]:
    """Each ticker as the data spell it, or unchanged if they lack it."""
    exact, tickers = set(assets), list(tickers)
    known = {} if exact.issuperset(tickers) else {spelling(asset): asset for asset in assets}
    return [each if each in exact else known.get(spelling(each), each) for each in tickers]
