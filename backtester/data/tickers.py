"""The one matcher of tickers, for every input that names assets."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

# After a point, F, L, N, O, T and V are exchanges: AA.L is not AAL.
_BEFORE_SHARE_CLASS = re.compile(r"-(?=[^\W\d_FLNOTV](-|$))")
_US_SUFFIX = re.compile(r"(?i)(\.(O|OQ|N|US)| US( Equity)?|(?<!\*)\*)$")


def spelling(ticker: str) -> str:
    """The form in which BRK.B, BRK B and brk/b are the same. It is also Yahoo's."""
    return re.sub(r"[./ -]+", "-", ticker.upper().strip(". "))


def as_spelled_in(assets: Collection[str], tickers: Iterable[str]) -> list[str]:
    """Each ticker as the data spell it, or unchanged unless exactly one asset matches it."""
    exact, tickers = set(assets), list(tickers)
    tickers = _matched(exact, tickers, exact, spelling)
    tickers = _matched(exact, tickers, exact, _without_suffix)
    # A list that has both BRK-B and BRKB means two different assets.
    return _matched(exact, tickers, exact - set(tickers), _without_separator)


def _without_suffix(ticker: str) -> str:
    return spelling(_US_SUFFIX.sub("", ticker.strip()))


def _without_separator(ticker: str) -> str:
    return _BEFORE_SHARE_CLASS.sub("", _without_suffix(ticker))


def _matched(
    assets: set[str], tickers: list[str], free: set[str], form: Callable[[str], str]
) -> list[str]:
    if assets.issuperset(tickers):
        return tickers
    by_form = defaultdict(list)
    for asset in assets:
        by_form[form(asset)].append(asset)
    only = {key: same[0] for key, same in by_form.items() if len(same) == 1 and same[0] in free}
    return [each if each in assets else only.get(form(each), each) for each in tickers]
