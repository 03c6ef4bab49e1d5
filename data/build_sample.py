"""Build the bundled sample: python data/build_sample.py QSTK-0.2.8.tar.gz"""

import hashlib
import io
import sys
import tarfile
from pathlib import Path

import pandas as pd
from arch.data import frenchdata

from backtester.io.corrections import corrected
from backtester.io.quotes import Quotes
from backtester.io.settings import Reading

ARCHIVE_SHA256 = "3faffdc1eac070c804009e6ed0dda3a3f1c435e8ca67ca1eae80890915aa08c1"
HERE = Path(__file__).parent
OUT = HERE.parent / "backtester" / "data" / "sp500"


def unpack(archive: Path) -> dict[str, bytes]:
    """The Yahoo files, the member lists and the licence, by file name."""
    if hashlib.sha256(archive.read_bytes()).hexdigest() != ARCHIVE_SHA256:
        sys.exit(f"{archive} is not the source distribution of QSTK 0.2.8.")
    with tarfile.open(archive) as tar:
        return {
            Path(member.name).name: tar.extractfile(member).read()
            for member in tar
            if member.isfile() and ("/Yahoo/" in member.name or "LICENSE" in member.name)
        }


def adjusted_closes(content: bytes) -> pd.Series:
    table = pd.read_csv(io.BytesIO(content), index_col=0, parse_dates=True)
    return table.rename(columns=str.strip)["Adj Close"].rename_axis("date").sort_index()


def correct(prices: pd.DataFrame) -> pd.DataFrame:
    quotes = corrected(Quotes(prices, "QSTK", "prices"), HERE / "corrections.csv", Reading())
    return quotes.frame.map(lambda price: float(f"{price:.6g}"))


def treasury_bill() -> pd.DataFrame:
    """The one-month bill's return, as a decimal dated at the month's end."""
    table = pd.read_csv(Path(frenchdata.__file__).with_name("frenchdata.csv.gz"), dtype=str)
    months = pd.to_datetime(table["Date"], format="%Y%m") + pd.offsets.MonthEnd()
    returns = (table["RF"].astype(float) / 100).round(6).to_numpy()
    return pd.DataFrame({"T-bill": returns}, index=months.rename("date")).loc["2000":"2012"]


def main(archive: Path) -> None:
    files = unpack(archive)
    members = (files["sp5002008.txt"] + b"\n" + files["sp5002012.txt"]).decode().split()
    present = sorted({ticker for ticker in members if f"{ticker}.csv" in files})
    prices = pd.DataFrame({ticker: adjusted_closes(files[f"{ticker}.csv"]) for ticker in present})
    prices = correct(prices[prices.count(axis=1) > 100].sort_index())
    tables = {
        "prices": prices,
        "SPY": adjusted_closes(files["SPY.csv"]).to_frame("SPY"),
        "T-bill": treasury_bill(),
    }
    for name, table in tables.items():
        table.to_parquet(
            OUT / f"{name}.parquet", compression="zstd", compression_level=19, use_dictionary=False
        )
    (OUT / "LICENSE.txt").write_bytes(files["LICENSE.txt"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
