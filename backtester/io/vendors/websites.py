"""Free sources: Yahoo, Stooq, Investing.com, Tushare, FRED and Kenneth French's library."""

import re

from backtester.io.vendors.layout import Layout, Rate

FRENCH_CODES = (-99.99, -999.0)
INVESTING = "Change %"
"""A column of Investing.com, which dates a week at its start."""

LAYOUTS = [
    Layout(
        "Yahoo, Stooq and Investing.com", "quotes", dict.fromkeys(["Open", "High", "Low"], "other")
    ),
    Layout("Yahoo and Stooq", "quotes", {"Close": "price", "Volume": "other"}),
    Layout("Tushare", "quotes", {"close": "unadjusted_price", "adj_factor": "price_factor"}),
]
RATES = [
    Rate(r"\^IRX|[DW]?TB\d+(MS|WK|YR)?", "discount_rate", 360),
    Rate(r"\^(FVX|TNX|TYX)|DGS\d+(MO)?|GS\d+M?", "annual_rate", 365),
    Rate(r"DFF|EFFR|FEDFUNDS|SOFR", "annual_rate", 360),
]


def published_rate(*names: str) -> Rate | None:
    """The series of Yahoo's or FRED's that has one of these names."""
    return next((rate for rate in RATES for name in names if re.fullmatch(rate.names, name)), None)
