"""What columns are commonly called, and how a missing value is marked.

Labels are compared after ``fold``. Each list is in order of preference.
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
_COMMON = {
    "total_return_index": "totreturnindexgrossdvds totreturnindexnetdvds totalreturnindex "
    "totreturnind trindex",
    "adjusted_price": "adjclose adjusted",
    "split_adjusted_price": "splitadjclose",
    "price": "close closeprice closingprice priceclose last price nav zamkniecie schluss "
    "schlusskurs zuletzt kurs cloture dernier cierre ultimo chiusura slot 收盘 收盘价 終値",
    "price_without_dividends": "closelast pxlast lastprice trdprc1",
    "price_index": "priceindex",
    "unadjusted_price": "unadjclose prc prccd prccm mthprc dlyprc",
    "total_return": "ret mthret dlyret trt1m daytodaytotreturngrossdvds daytodaytotreturnnetdvds "
    "totalreturn dailytotalreturn",
    "return": "return returns simplereturn dailyreturn",
    "log_return": "logreturn logreturns logret lnreturn lnret",
    "market_cap": "marketcap marketcaps marketcapitalization marketcapitalisation mktcap mcap "
    "mthcap dlycap curmktcap companymarketcap marketvalue totalmv",
    "weight": "weight weights indexweight benchmarkweight portfolioweight targetweight weighting "
    "weightpct ofportfolio ofaccount percentofaccount ofnetassets ofnav allocation gewichtung",
    "split": "split splitcoefficient splitratio splitfactor adjustmentfactor adjfactor cfacpr "
    "ajexdi ajexm",
    "currency": "currency curcdd curcdm ccy crncy",
    "other": "open high low volume vol dividends stocksplits capitalgains change openint adjopen "
    "adjhigh adjlow adjvolume pxopen pxhigh pxlow pxvolume turnover vwap shares sharesoutstanding",
}
"""Each role's usual labels. A layout may also give the roles in ``units.POWERS``."""
ROLES = {label: role for role, labels in _COMMON.items() for label in labels.split()}
RANKS = _names(" ".join(ROLES))
WEIGHTS, CURRENCIES = _names(_COMMON["weight"]), _names(_COMMON["currency"])

ADJUSTED = ("total_return_index", "adjusted_price")
INDICES = ("total_return_index", "price_index")
TRADED = ("unadjusted_price", "price", "price_without_dividends", "split_adjusted_price")
PRICES = (
    *ADJUSTED,
    "split_adjusted_price",
    "price",
    "price_without_dividends",
    "price_index",
    "unadjusted_price",
)
LACKS_DIVIDENDS = {*PRICES} - {*ADJUSTED, "price"}
RETURNS = ("total_return", "return", "log_return")
QUOTES = (*PRICES, *RETURNS)
GROUPS = _names("sector gicssector group industry category assetclass country region")
LOWER = _names("minweight minweightpct min minimum lower lowerbound")
UPPER = _names("maxweight maxweightpct max maximum upper upperbound")
STARTS = _names("startdate start from added dateadded mbrstartdt")
ENDS = _names("enddate end to thru removed dateremoved ending mbrenddt")
PORTFOLIOS = _names("strategy setting draw")
ALSO_NAMES = _names(
    "close last price nav kurs slot ultimo return returns totalreturn ret prc mcap allocation "
    "priceindex"
)
"""Labels of fields that may also be an asset's name."""
CURRENCY_MARK = re.compile(
    r"[$€£¥₹₩]|(?<=[(' ])(USD|EUR|GB[PXp]|JPY|CHF|[CA][AU]D|HKD|CNY|[SND][EOK]K|KRW|INR)(?=[)' ])"
)
CALENDAR_PARTS = _names("year quarter month week weekday day")

MISSING = (
    *("NA", "N/A", "n/a", "na", "n.a.", "N.A.", "<NA>", "null", "NULL", "Null", "None"),
    *(".", "-", "--", "–", "—", "#N/A", "#N/A N/A", "#NV", "ND", "\\N"),
)
SPREADSHEET_ERROR = r"^#(N/A|N/D|NV|ERROR|[A-Z/0]+[!?])|^\$\$ER"
_AROUND_TICKER = (
    r"( Stock Price History| Historical Data|, 1[DWM])$"
    r"|^((daily|weekly|monthly)_adjusted|Download Data - [A-Z]+_[A-Z]{2}_[A-Z]{4})_"
)
_ADJUSTED = re.compile(
    r"(?P<denial>un|non ?|not |nicht |不|未)?"
    r"(adj(usted|ustment)?|ajust(ad[oa]|ee?)|bereinigt(er)?|rettificat[oa]|調整後|[前后]?复权)"
    r"|(?P<raw>raw|as traded)"
)
_PRICE_WORDS = {"px", *(label for label, role in ROLES.items() if role in PRICES)}
_ADJUSTED_FOR = r"\b(for|and)\b|splits?|dividends?|\b(usd|eur|gbp|jpy|chf)\b|[\W_]"


@lru_cache(maxsize=1 << 17)
def fold(label: str) -> str:
    """Letters and digits alone, in lower case, less a unit in brackets or a list number.

    Every way to call a price adjusted comes to one name, and so does every way to deny it.
    """
    if len(label) < 5 and label.isascii() and label.isalnum():
        return label.lower()
    label = re.sub(r"^\d\. |[\u0300-\u036f]", "", unicodedata.normalize("NFKD", label).lower())
    bare = re.sub(r"(?<=\w)\s*[(\[].*[)\]]$", "", label)
    for words in (each.replace("_", " ") for each in (label[:80], bare[:80])):
        if (said := _ADJUSTED.search(words)) and (
            re.sub(_ADJUSTED_FOR, "", words.replace(said[0], " ")) in _PRICE_WORDS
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
