"""The positions that brokers export, and what the columns of any other list are called."""

import re

from backtester.io.vendors.layout import Layout

_SCHWAB = {"Symbol": "ticker", "Description": "name", "Price": "price"}
_SCHWAB_CLASS = {"Asset Type": "class", "Security Type": "class"}
_FLEX_ENVELOPE = {"first_cell": "[BE]O[FAS]"}

LAYOUTS = [
    Layout(
        "Schwab",
        "account",
        _SCHWAB | {"Qty (Quantity)": "shares", "Mkt Val (Market Value)": "value"},
        _SCHWAB_CLASS,
    ),
    Layout(
        "Schwab",
        "account",
        _SCHWAB | {"Quantity": "shares", "Market Value": "value", "Price Change $": "other"},
        _SCHWAB_CLASS,
    ),
    Layout(
        "Fidelity",
        "account",
        {"Symbol": "ticker", "Description": "name", "Quantity": "shares", "Last Price": "price"}
        # The amount of pending activity can stand one column early.
        | {"Last Price Change": "cash", "Current Value": "value"},
        {"Account Number": "account", "Account Name/Number": "account", "Type": "type"},
    ),
    Layout(
        "Vanguard",
        "account",
        {"Account Number": "account", "Investment Name": "name", "Symbol": "ticker"}
        | {"Shares": "shares", "Share Price": "price", "Total Value": "value"},
    ),
    Layout(
        "Interactive Brokers",
        "account",
        {"Header": "kind", "DataDiscriminator": "detail", "Symbol": "ticker"}
        | {"Quantity": "shares", "Close Price": "price", "Value": "value"},
        {"Currency": "currency", "Mult": "multiplier", "Account": "account"}
        | {"Asset Category": "class"},
        skip={"kind": "(?!Data$).*"},
    ),
    Layout(
        "Interactive Brokers",
        "account",
        {"Net Asset Value": "other", "Asset Class": "ticker", "Current Total": "value"},
        skip={"ticker": "(?!Cash|Total$|.*Accruals$|Securities Lent$|Collateral).*"},
    ),
    Layout(
        "Interactive Brokers",
        "account",
        {"Base Currency Exchange Rate": "other", "Currency": "currency", "Rate": "rate"},
    ),
    *(
        Layout(
            "Interactive Brokers Flex",
            "account",
            {"Symbol": "ticker", shares: "shares", "MarkPrice": "price", "PositionValue": "value"},
            {"ClientAccountID": "account", "CurrencyPrimary": "currency", "FXRateToBase": "rate"}
            | {"Multiplier": "multiplier", "Side": "side", "LevelOfDetail": "detail"}
            | {"ReportDate": "date", "AssetClass": "class"},
            skip=_FLEX_ENVELOPE,
        )
        for shares in ("Quantity", "Position")
    ),
    Layout(
        "Interactive Brokers Flex",
        "account",
        {"EndingCash": "cash"},
        {"ClientAccountID": "account", "CurrencyPrimary": "currency", "LevelOfDetail": "detail"},
        skip=_FLEX_ENVELOPE,
    ),
]

COLUMNS = {
    "ticker": "permno ticker symbol symbolcusip tickersymbol tic ric financialinstrument "
    "code tscode instrument asset security stock isin cusip sedol gvkey securityid id тикер 代码 "
    "tickers symbols assets holding",
    "name": "name description securityname securitydescription investmentname company "
    "companyname bezeichnung",
    "shares": "shares quantity qty sharesheld numberofshares units unitsheld position pos "
    "nominal stuck anzahl",
    "price": "price lastprice marketprice currentprice markprice closeprice closingprice "
    "shareprice last close kurs",
    "value": "marketvalue mktval mktvalue currentvalue positionvalue totalvalue endingvalue value "
    "mv kurswert wert",
    "amount": "amount",
    "weight": "weight weights portfolioweight targetweight weighting weightpct ofportfolio "
    "ofaccount ofacct percentofaccount ofnetassets ofnav ofholdings ofassets oftotal percent "
    "allocation gewichtung held",
    "side": "side longshort",
    "type": "type",
    "class": "assetclass assettype assetcategory securitytype",
    "currency": "currency ccy crncy wahrung",
    "multiplier": "multiplier mult",
    "account": "account accountnumber accountid accountname portfolio fund",
    "date": "date asof asofdate reportdate valuationdate datum",
    "detail": "levelofdetail",
    "strategy": "strategy",
    "setting": "setting",
    "draw": "draw",
}
"""By role: the labels in order of preference, in lower case and without spaces or signs."""
REMARKS = (
    r".*(cost|gain|loss|change$|chng|profit|pnl|yield|dividend|reinvest|sector|industry).*"
    r"|(beginning|prior|book|average|avg|purchase|unreali[sz]ed).*|country|region|wkn"
    r"|notes?|comments?|remarks?|fx|(fx|exchange)rate"
)
"""Labels of columns that say nothing of what is held."""
CODE = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|HKD|SGD|CNY|CNH|SEK|NOK|DKK|PLN|KRW|INR|TWD|BRL|MXN|ZAR|ILS"
SIGNS = {
    "$": {"USD", "CAD", "AUD", "NZD", "HKD", "SGD", "TWD", "BRL", "MXN"},
    "€": {"EUR"},
    "£": {"GBP"},
    "¥": {"JPY", "CNY", "CNH"},
    "₹": {"INR"},
    "₩": {"KRW"},
}
"""The currencies for which each sign may stand."""
CURRENCY = re.compile(rf"(?i)(?<![a-z])({CODE}|base)(?![a-z])|[{''.join(SIGNS)}]")
PENCE = re.compile(r"GB[Xxp]|(?i:\(p\)|pence)|\d ?p$")
LONDON = re.compile(r"(?i)[. ](L|LN|LON|UK)$")
CASH = re.compile(
    r"(?i)(?<![a-z])(cash|money market|pending activity|sweep|accrued|accruals?|payables?"
    r"|receivables?|liabilit(y|ies)|margin (balance|loan|debit)|securities lent|us dollars?"
    r"|collateral|overdraft|due (to|from))(?![a-z])|^(\w+\*\*|[A-Z]{3}XX)$"
)
"""A row of cash or of what is owed. The tickers of money market funds end in XX."""
OWED = re.compile(
    r"(?i)^(?!.*receivable).*(payable|liabilit|loan|debit|overdraft|due to|expense|fee)"
)
RESTATED = re.compile(r"(?i)buying power|\bcash available|available (cash|to)|\bsettled cash")
SHORTS = re.compile(r"(?i)\bshorts?\b(?![- ](term|duration|dated))")
"""A heading over short positions."""
DERIVATIVE = re.compile(r"(?i)\b(opt|fop|war|options?|calls?|puts?|warrants?)\b")
FUTURE = re.compile(r"(?i)fut|futures?|cfds?")
WHOLE = re.compile(r"(?i)(account|grand|portfolio|positions) ?total|^net (asset|liquidation)")
"""The total of a whole account."""
TOTAL = re.compile(rf"{WHOLE.pattern}|^(sub\W?)?totals?\b|totals?:?$|^(summe|gesamt.*|(?-i:Sum))$")
