"""Build the bundled membership: python data/build_members.py sp500_ticker_start_end.csv"""

import hashlib
import sys
from pathlib import Path

import pandas as pd

SOURCE_SHA256 = "06b2d9e82cb79ec575318398c40899d8082e2a6104b6e68bceea993e11fb27cc"
HERE = Path(__file__).parent
OUT = HERE.parent / "backtester" / "data" / "sp500" / "members.csv"
OPEN = "9999-12-31"

Spells = list[tuple[str, str]]
"""The first day in the index, and the first day out of it."""


def table(path: Path) -> list[tuple[str, ...]]:
    return list(pd.read_csv(path, dtype=str, na_filter=False).itertuples(index=False, name=None))


def joined(spells: Spells) -> Spells:
    """Spells that touch or overlap become one."""
    result: Spells = []
    for start, out in sorted(spells):
        if result and start <= result[-1][1]:
            result[-1] = (result[-1][0], max(out, result[-1][1]))
        else:
            result.append((start, out))
    return result


def change_index(spells: Spells, date: str, action: str) -> None:
    """Add or remove a member, or redate that change if the source has it."""
    if action == "removed":
        spells[-1] = (spells[-1][0], date)
    elif spells and spells[-1][1] == OPEN:
        spells[-1] = (date, OPEN)
    else:
        spells.append((date, OPEN))


def change_ticker(companies: dict[tuple[str, ...], Spells], old: str, new: str, date: str) -> None:
    """Give the company a new ticker. From a date on, the old one may be another company's."""
    was, now = (next((key for key in companies if key[0] == each), ()) for each in (old, new))
    if not was and not now:
        sys.exit(f"Neither {old} nor {new} was ever a member.")
    before, after = companies.pop(was, []), companies.pop(now, [])
    if date:
        others = {
            (old,): [(max(start, date), out) for start, out in before if out > date],
            (new,): [(start, out) for start, out in after if out <= date],
        }
        before = [(start, min(out, date)) for start, out in before if start < date]
        after = [(start, out) for start, out in after if out > date]
    tickers = tuple(dict.fromkeys([new, *now, old, *was]))
    companies[tickers] = joined(before + after)
    if date:
        companies |= {key: spells for key, spells in others.items() if spells}


def members(source: Path) -> pd.DataFrame:
    if hashlib.sha256(source.read_bytes()).hexdigest() != SOURCE_SHA256:
        sys.exit(f"{source} is not the version whose last change is of 2025-07-09.")
    companies: dict[tuple[str, ...], Spells] = {}
    for ticker, start, out in table(source):
        companies.setdefault((ticker,), []).append((start, out or OPEN))
    for date, action, ticker in table(HERE / "index_changes.csv"):
        change_index(companies.setdefault((ticker,), []), date, action)
    for change in table(HERE / "ticker_changes.csv"):
        change_ticker(companies, *change)
    rows = [
        (tickers[0], start, "" if out == OPEN else day_before(out), " ".join(tickers[1:]))
        for tickers, spells in companies.items()
        for start, out in spells
    ]
    return pd.DataFrame(sorted(rows), columns=["ticker", "start_date", "end_date", "formerly"])


def day_before(date: str) -> str:
    return f"{pd.Timestamp(date) - pd.Timedelta(days=1):%Y-%m-%d}"


if __name__ == "__main__":
    members(Path(sys.argv[1])).to_csv(OUT, index=False, lineterminator="\n")
