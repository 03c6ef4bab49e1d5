"""Bloomberg, Refinitiv and Datastream."""

import re

from backtester.io.vendors.layout import Layout

DATASTREAM = {
    "P": "Price",
    "RI": "Total Return Index",
    "UP": "Unadjusted Price",
    "MV": "Market Value",
    "PI": "Price Index",
    "VO": "Volume",
}
DATASTREAM_CODE = re.compile(rf"(.*\S)\(({'|'.join(DATASTREAM)})(?:#\w)?\)(?:~\S+)?")

LAYOUTS = [
    *(
        Layout("Bloomberg", "quotes", {label: "total_return"}, units={"total_return": "percent"})
        for label in ("DAY_TO_DAY_TOT_RETURN_GROSS_DVDS", "DAY_TO_DAY_TOT_RETURN_NET_DVDS")
    ),
    *(
        Layout(
            "Refinitiv",
            "quotes",
            {"Price Close": "price_without_dividends", label: "total_return"},
            units={"total_return": "percent"},
        )
        for label in ("Daily Total Return", "Total Return")
    ),
    Layout(
        "Refinitiv",
        "quotes",
        {"Instrument": "ticker", "Daily Total Return": "total_return"},
        units={"total_return": "percent"},
    ),
]
