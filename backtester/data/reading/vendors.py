"""What vendors call their columns, and how they mark a missing value.

Names are compared after ``fold``. Each list is in order of preference.
"""

import re
import unicodedata
from functools import lru_cache


def _names(text: str) -> dict[str, int]:
    return {name: rank for rank, name in enumerate(text.split())}


DATES = _names(
    "date dates datadate mthcaldt dlycaldt caldt observationdate tradedate pricedate datum data "
    "fecha 日期 日付 dtyyyymmdd datetime timestamp windowstart time period yyyymm month week day"
)
TICKERS = _names(
    "permno ticker symbol tic ric instrument asset security stock code tscode isin cusip sedol "
    "gvkey id name company"
)
ADJUSTED_PRICES = _names(
    "adjclose adjustedclose closeadj closeadjusted adjusted adjprice adjustedprice "
    "totreturnindexgrossdvds totreturnindexnetdvds totalreturnindex"
)
PRICES = _names(
    " ".join(ADJUSTED_PRICES) + " close closelast closeprice closingprice priceclose pxlast "
    "lastprice trdprc1 last price nav zamkniecie schluss schlusskurs zuletzt kurs cloture dernier "
    "cierre ultimo chiusura slot 收盘 收盘价 終値"
)
UNADJUSTED_PRICES = _names("prc mthprc dlyprc prccd prccm")
RETURNS = _names("ret mthret dlyret totalreturn return returns simplereturn dailyreturn")
OTHER_FIELDS = _names(
    "open high low volume vol dividends stocksplits capitalgains change openint adjopen adjhigh "
    "adjlow adjvolume pxopen pxhigh pxlow pxvolume"
)
FIELDS = {*PRICES, *UNADJUSTED_PRICES, *RETURNS, *OTHER_FIELDS}
CALENDAR_PARTS = _names("year quarter month week weekday day")
DELISTING_RETURN, DELISTING_CODE = "dlret", "dlstcd"
FIRST_DELISTING_CODE = 200

INVESTING = "Change %"
"""A column of Investing.com, which dates a week at its start."""
WITHOUT_DIVIDENDS = _names("closelast pxlast lastprice trdprc1")
YIELDS = re.compile(
    r"\^(IRX|FVX|TNX|TYX)|DGS\d+(MO)?|GS\d+M?|[DW]?TB\d+(MS|WK|YR)?|DFF|EFFR|FEDFUNDS|SOFR"
)
"""Yahoo's and FRED's series that hold an annual rate in percent."""

MISSING = (
    *("NA", "N/A", "n/a", "na", "n.a.", "N.A.", "<NA>", "null", "NULL", "Null", "None"),
    *(".", "-", "--", "–", "—", "#N/A", "#N/A N/A", "#NV", "ND", "\\N"),
)
SPREADSHEET_ERROR = r"^#(N/A|N/D|NV|[A-Z/0]+[!?])"
CRSP_LETTERS = ("A", "B", "C", "P", "S", "T")
CRSP_CODES = (-44.0, -55.0, -66.0, -77.0, -88.0, -99.0)
FRENCH_CODES = (-99.99, -999.0)
_AROUND_TICKER = (
    r"( Stock Price History| Historical Data|, 1[DWM])$"
    r"|^((daily|weekly|monthly)_adjusted|Download Data - [A-Z]+_[A-Z]{2}_[A-Z]{4})_"
)


@lru_cache(maxsize=1 << 17)
def fold(label: str) -> str:
    """Letters and digits alone, in lower case, less a unit in brackets or a list number."""
    if label.isascii() and label.isalnum():
        return label.lower()
    bare = re.sub(r"(?<=\w)\s*[(\[].*[)\]]$|^\d\. ", "", unicodedata.normalize("NFKD", label))
    return re.sub(r"[\W_]", "", bare.lower())


def ticker_in(file_name: str) -> str:
    """The asset that a file of one asset is named after."""
    stem = re.sub(
        r"(?i)(\.(csv|tsv|txt|xls[xmb]?|ods|parquet))?(\.(gz|bz2|xz|zst))?$", "", file_name
    )
    if stooq := re.fullmatch(r"(.+)[_.](us|uk|de|jp|hk|hu)(_[dwm])?", stem):
        return f"{stooq[1]}.{stooq[2]}".upper()
    return unicodedata.normalize("NFC", re.sub(_AROUND_TICKER, "", stem))
