"""What vendors call their columns, and how they mark a missing value.

Names are compared after ``fold``. Each list is in order of preference.
"""

import re
import unicodedata
from functools import lru_cache


def _names(text: str) -> dict[str, int]:
    return {name: rank for rank, name in enumerate(text.split())}


DATES = _names(
    "date dates mthcaldt dlycaldt caldt datadate observationdate tradedate pricedate datum data "
    "fecha 日期 日付 дата asofdate effectivedate rebalancedate dtyyyymmdd datetime timestamp "
    "windowstart time period yyyymm month week day"
)
TICKERS = _names(
    "permno ticker symbol tic ric instrument asset security stock code tscode isin cusip sedol "
    "gvkey id тикер 代码 tickers symbols assets name company"
)
ADJUSTED_PRICES = _names(
    "totreturnindexgrossdvds totreturnindexnetdvds totalreturnindex totreturnind trindex "
    "adjclose adjusted"
)
PRICES = _names(
    " ".join(ADJUSTED_PRICES) + " splitadjclose close closelast closeprice closingprice "
    "priceclose pxlast lastprice trdprc1 last price nav zamkniecie schluss schlusskurs zuletzt "
    "kurs cloture dernier cierre ultimo chiusura slot 收盘 收盘价 終値"
)
UNADJUSTED_PRICES = _names("prccd prccm prc mthprc dlyprc unadjclose")
PRICE_FACTORS = {
    "prccd": {"ajexdi": -1, "trfd": 1},
    "prccm": {"ajexm": -1, "trfm": 1},
    "prc": {"cfacpr": -1},
    "mthprc": {"mthcumfacpr": -1},
    "dlyprc": {"dlycumfacpr": -1},
    "close": {"adjfactor": 1},
}
"""By price: the factors that adjust it, with their powers. The first is for splits."""
DIVIDEND_FACTORS = _names("trfd trfm adjfactor")
FACTORS = {name for each in PRICE_FACTORS.values() for name in each}
SPLITS = {*FACTORS, *_names("split splitcoefficient splitratio splitfactor adjustmentfactor")}
"""Columns that stand beside a close as it was traded."""
TOTAL_RETURNS = _names(
    "ret mthret dlyret trt1m daytodaytotreturngrossdvds daytodaytotreturnnetdvds totalreturn"
)
LOG_RETURNS = _names("logreturn logreturns logret lnreturn lnret")
RETURNS = _names(
    " ".join([*TOTAL_RETURNS, "return returns simplereturn dailyreturn", *LOG_RETURNS])
)
MARKET_CAPS = _names(
    "marketcap marketcaps marketcapitalization marketcapitalisation mktcap mcap mthcap dlycap "
    "curmktcap companymarketcap marketvalue totalmv"
)
WEIGHTS = _names(
    "weight weights indexweight benchmarkweight portfolioweight targetweight weighting weightpct "
    "ofportfolio ofaccount percentofaccount ofnetassets ofnav allocation gewichtung"
)
POSITIONS = {
    "ticker": [
        *TICKERS,
        "symbolcusip",
        "tickersymbol",
        "financialinstrument",
        "securityid",
        "holding",
    ],
    "weight": [*WEIGHTS, "ofacct", "ofholdings", "ofassets", "oftotal", "percent", "held"],
    "value": _names(
        "marketvalue mktval mktvalue currentvalue positionvalue totalvalue value valueusd "
        "marketvalueusd mv amount kurswert wert"
    ),
    "shares": _names("shares quantity qty sharesheld units position pos nominal stuck anzahl"),
    "price": _names(
        "price lastprice marketprice currentprice markprice closeprice closingprice shareprice "
        "last close kurs"
    ),
    "side": _names("side longshort"),
}
"""The columns of a broker's list of positions."""
STARTS = _names("startdate start from added dateadded mbrstartdt")
ENDS = _names("enddate end to thru removed dateremoved ending mbrenddt")
PORTFOLIOS = _names("strategy setting draw")
OTHER_FIELDS = _names(
    "open high low volume vol dividends stocksplits capitalgains change openint adjopen adjhigh "
    "adjlow adjvolume pxopen pxhigh pxlow pxvolume turnover vwap shares sharesoutstanding"
)
FIELDS = {*PRICES, *UNADJUSTED_PRICES, *RETURNS, *MARKET_CAPS, *WEIGHTS, *OTHER_FIELDS, *SPLITS}
ALSO_NAMES = _names(
    "close last price nav kurs slot ultimo return returns totalreturn ret prc mcap allocation"
)
"""Fields that an asset may be called too."""
DATASTREAM = {
    "P": "Price",
    "RI": "Total Return Index",
    "UP": "Unadjusted Price",
    "MV": "Market Value",
    "PI": "Price",
    "VO": "Volume",
}
CURRENCIES = _names("currency curcdd curcdm ccy crncy")
CURRENCY_MARK = re.compile(
    r"[$€£¥₹₩]|(?<=[(' ])(USD|EUR|GB[PXp]|JPY|CHF|[CA][AU]D|HKD|CNY|[SND][EOK]K|KRW|INR)(?=[)' ])"
)
CALENDAR_PARTS = _names("year quarter month week weekday day")
DELISTING_RETURN, DELISTING_CODE = "dlret", "dlstcd"
FIRST_DELISTING_CODE = 200
DELISTING_FLAGS = _names("mthdelflg dlydelflg")
WITH_DELISTING_RETURN = ("A", "P", "Y")
"""The flags of a return that already holds the delisting return. N is no delisting."""

INVESTING = "Change %"
"""A column of Investing.com, which dates a week at its start."""
WITHOUT_DIVIDENDS = _names("closelast pxlast lastprice trdprc1 splitadjclose")
DISCOUNT_RATES = re.compile(r"\^IRX|[DW]?TB\d+(MS|WK|YR)?")
YIELDS = re.compile(
    DISCOUNT_RATES.pattern + r"|\^(FVX|TNX|TYX)|DGS\d+(MO)?|GS\d+M?|DFF|EFFR|FEDFUNDS|SOFR"
)
"""Yahoo's and FRED's series that hold an annual rate in percent."""

MISSING = (
    *("NA", "N/A", "n/a", "na", "n.a.", "N.A.", "<NA>", "null", "NULL", "Null", "None"),
    *(".", "-", "--", "–", "—", "#N/A", "#N/A N/A", "#NV", "ND", "\\N"),
)
SPREADSHEET_ERROR = r"^#(N/A|N/D|NV|ERROR|[A-Z/0]+[!?])|^\$\$ER"
CRSP_LETTERS = ("A", "B", "C", "P", "S", "T")
CRSP_CODES = (-44.0, -55.0, -66.0, -77.0, -88.0, -99.0)
FRENCH_CODES = (-99.99, -999.0)
_AROUND_TICKER = (
    r"( Stock Price History| Historical Data|, 1[DWM])$"
    r"|^((daily|weekly|monthly)_adjusted|Download Data - [A-Z]+_[A-Z]{2}_[A-Z]{4})_"
)
_ADJUSTED = re.compile(
    r"(?P<denial>un|non ?|not |nicht |不|未)?"
    r"(adj(usted|ustment)?|ajust(ad[oa]|ee?)|bereinigt(er)?|rettificat[oa]|調整後|[前后]?复权)"
    r"|(?P<raw>raw|as traded)"
)
_ADJUSTED_FOR = r"\b(for|and)\b|splits?|dividends?|\b(usd|eur|gbp|jpy|chf)\b|[\W_]"


@lru_cache(maxsize=1 << 17)
def fold(label: str) -> str:
    """Letters and digits alone, in lower case, less a unit in brackets or a list number.

    Every way to call a price adjusted comes to one name, and so does every way to deny it.
    """
    label = re.sub(r"^\d\. |[\u0300-\u036f]", "", unicodedata.normalize("NFKD", label).lower())
    bare = re.sub(r"(?<=\w)\s*[(\[].*[)\]]$", "", label)
    for words in (each.replace("_", " ") for each in (label[:80], bare[:80])):
        if (said := _ADJUSTED.search(words)) and (
            re.sub(_ADJUSTED_FOR, "", words.replace(said[0], " ")) in {*PRICES, "px"}
        ):
            if said["denial"] or said["raw"]:
                return "unadjclose"
            return "splitadjclose" if "split" in words and "div" not in words else "adjclose"
    return re.sub(r"[\W_]", "", bare)


def ticker_in(file_name: str) -> str:
    """The asset that a file of one asset is named after."""
    stem = re.sub(
        r"(?i)(\.(csv|tsv|txt|xls[xmb]?|ods|parquet))?(\.(gz|bz2|xz|zst))?$", "", file_name
    )
    if stooq := re.fullmatch(r"(.+)[_.](us|uk|de|jp|hk|hu)(_[dwm])?", stem):
        return f"{stooq[1]}.{stooq[2]}".upper()
    return unicodedata.normalize("NFC", re.sub(_AROUND_TICKER, "", stem))
