"""CRSP and Compustat. An export has whichever variables its user chose."""

from backtester.io.vendors.layout import Layout

CRSP_LETTERS = ("A", "B", "C", "P", "S", "T")
CRSP_CODES = (-44.0, -55.0, -66.0, -77.0, -88.0, -99.0)
FIRST_DELISTING_CODE = 200
WITH_DELISTING_RETURN = ("A", "P", "Y")
"""The flags of a return that already holds the delisting return. N is no delisting."""

_DELISTINGS = {"DLRET": "delisting_return", "DLSTCD": "delisting_code"}
_DELISTINGS |= {"MthDelFlg": "delisting_flag", "DlyDelFlg": "delisting_flag"}
_MID_QUOTES = {"PRC": "CFACPR", "MthPrc": "MthCumFacPr", "DlyPrc": "DlyCumFacPr"}

LAYOUTS = [
    *(
        Layout("CRSP", "quotes", {label: "total_return"}, _DELISTINGS)
        for label in ("RET", "MthRet", "DlyRet")
    ),
    *(
        Layout(
            "CRSP",
            "quotes",
            {price: "unadjusted_price"},
            {factor: "split_divisor"},
            units={"unadjusted_price": "signed"},
        )
        for price, factor in _MID_QUOTES.items()
    ),
    Layout("CRSP", "quotes", {"PRC": "unadjusted_price", "RET": "total_return"}),
    Layout("CRSP", "quotes", {"PRC": "unadjusted_price", "VOL": "other"}),
    Layout("CRSP", "quotes", {"RET": "total_return", "RETX": "other"}),
    Layout("Compustat", "quotes", {"trt1m": "total_return"}, units={"total_return": "percent"}),
    *(
        Layout(
            "Compustat",
            "quotes",
            {price: "unadjusted_price"},
            {splits: "split_divisor", dividends: "dividend_factor"},
        )
        for price, splits, dividends in (("prccd", "ajexdi", "trfd"), ("prccm", "ajexm", "trfm"))
    ),
]
