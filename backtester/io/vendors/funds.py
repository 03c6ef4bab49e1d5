"""The holdings that fund houses publish for their index funds."""

from backtester.io.vendors.layout import Layout

CASH = r"|-+|-CASH-|CASH_\w+"
"""What stands for a ticker on a row of cash."""

LAYOUTS = [
    *(
        Layout(
            "iShares",
            "fund",
            {ticker: "ticker", "Name": "name", "Asset Class": "class", "Weight (%)": "weight"},
            {"Sector": "sector", "Date": "date"},
            skip={"ticker": CASH, "class": "Cash.*|Money Market|Futures|Forwards|FX"},
        )
        for ticker in ("Ticker", "Issuer Ticker")
    ),
    Layout(
        "SPDR",
        "fund",
        {"Name": "name", "Ticker": "ticker", "Weight": "weight", "Shares Held": "shares"},
        {"Sector": "sector", "Date": "date"},
        skip={"ticker": CASH},
    ),
    Layout(
        "Invesco",
        "fund",
        {"Fund Ticker": "fund", "Holding Ticker": "ticker", "Weight": "weight", "Date": "date"},
        {"Sector": "sector"},
        skip={"ticker": CASH},
        date_order="month_first",
    ),
]
