"""Build the bundled membership from the pitindex package: python data/build_members.py"""

import re
from importlib.metadata import distribution
from pathlib import Path

import pandas as pd

HERE = Path(__file__).parent
OUT = HERE.parent / "backtester" / "data" / "sp500" / "members.csv"

Spell = tuple[list[str], str, str]
"""A company's tickers, the latest first, and its first and last day in the index."""


def pitindex_table(name: str) -> pd.DataFrame:
    path = distribution("pitindex").locate_file(f"pitindex/data/sp500_{name}.csv")
    return pd.read_csv(str(path), dtype=str, na_filter=False)


def spells() -> list[Spell]:
    """From pitindex's tables, since its functions do not tell a new ticker from a new member."""
    current = {ticker: ([ticker], start) for start, ticker in pitindex_table("seed").to_numpy()}
    ended: list[Spell] = []
    changes = pitindex_table("changes").sort_values(["date", "action"], ascending=[True, False])
    for date, action, ticker, _, reason in changes.to_numpy():
        if action == "added":
            current.setdefault(ticker, ([ticker], date))
        elif ticker in current:
            tickers, start = current.pop(ticker)
            if renamed := re.match(r"rename → ([\w.]+)", reason):
                for earlier in [names for names, _, _ in ended if names == tickers]:
                    earlier.insert(0, renamed[1])
                current[renamed[1]] = ([renamed[1], *tickers], start)
            else:
                ended.append((tickers, start, f"{pd.Timestamp(date) - pd.Timedelta(days=1):%F}"))
    return ended + [(tickers, start, "") for tickers, start in current.values()]


def members() -> pd.DataFrame:
    others = pd.read_csv(HERE / "other_tickers.csv", index_col="ticker", na_filter=False)
    rows = []
    for tickers, start, end in spells():
        known = others[others.index.isin(tickers)]
        latest, *former = " ".join([*known["later"], *tickers, *known["earlier"]]).split()
        rows.append((latest, start, end, " ".join(former)))
    return pd.DataFrame(sorted(rows), columns=["ticker", "start_date", "end_date", "formerly"])


if __name__ == "__main__":
    members().to_csv(OUT, index=False, lineterminator="\n")
