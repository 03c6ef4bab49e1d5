"""The page that goes with a list of orders."""

from typing import Any

import pandas as pd

from backtester.analysis.portfolios import room_to_limit
from backtester.report.columns import COLUMNS
from backtester.report.page import fill
from backtester.report.tables import Form, tabulate
from backtester.trading.account import Account
from backtester.trading.remarks import on_orders
from backtester.trading.trade_list import TradeList

SOURCES_SHOWN = 10
Columns = dict[str, tuple[str, Form]]
ASSET: Columns = {"asset": COLUMNS["asset"]}
WEIGHTS: Columns = {"held": ("Weight before", ".2%"), "after": ("Weight after", ".2%")}
RISK: Columns = {"risk_before": ("Risk before", ".1%"), "risk_after": ("Risk after", ".1%")}
ORDER: Columns = {
    "shares": ("Shares", "{:+,.10g}".format),
    "price": ("Price", ",.2f"),
    "amount": ("Amount", "{:+,.2f}".format),
    "shares_before": ("Shares before", ",.10g"),
    "shares_after": ("Shares after", ",.10g"),
}
LIMIT: Columns = {
    "before": ("Today", ".2%"),
    "after": ("After", ".2%"),
    "low": ("At least", ".2%"),
    "high": ("At most", ".2%"),
    "result": ("After the orders", str),
}


def page(
    name: str,
    date: pd.Timestamp,
    general: list[str],
    account: Account,
    lists: list[TradeList],
    findings: pd.DataFrame,
    notices: list[str],
) -> str:
    findings = findings.assign(kind=findings["kind"].map(lambda kind: kind.replace("_", " ")))
    shown = {key: COLUMNS[key] for key in ("asset", "date", "kind", "detail")}
    return fill(
        "trades.html",
        title=f"{name}: orders",
        date=date,
        general=general,
        parts=[_part(account, each) for each in lists],
        findings=tabulate(findings.rename(columns={"ticker": "asset"}), shown),
        notices=notices,
        pens={},
    )


def _part(account: Account, trades: TradeList) -> dict[str, Any]:
    table, orders = trades.table.reset_index(), trades.orders.reset_index()
    orders = orders.sort_values("order", key=abs, ascending=False)
    orders = orders.mask(orders == "").dropna(axis=1, how="all")
    size = table[list(RISK)].abs().max(axis=1).fillna(0)
    more: Columns = {"target": ("Target", ".2%"), "note": ("Note", "")}
    return {
        "name": trades.backtest.name,
        "remarks": list(on_orders(account, trades)),
        "binding": trades.binding,
        "orders": tabulate(orders, ASSET | ORDER | WEIGHTS | more),
        "stocks": tabulate(table.loc[size.nlargest(SOURCES_SHOWN).index], ASSET | WEIGHTS | RISK),
        "sectors": tabulate(
            trades.sectors.reset_index(), {"group": ("Group", "")} | WEIGHTS | RISK
        ),
        "limits": tabulate(_limits(trades.limits), {"limit": ("Limit", "")} | ASSET | LIMIT),
    }


def _limits(limits: pd.DataFrame) -> pd.DataFrame:
    """Every breach, today or after, and for each limit the holding that ends nearest to it."""
    table = limits.reset_index().sort_values("room", kind="stable")
    table = table[
        (table["asset"] == "")
        | (table["after"] != 0)
        | (table["before"] != 0)
        | (table["room"] < 0)
    ]
    was_broken = room_to_limit(table["before"], table["low"], table["high"]) < 0
    table = table[was_broken | (table["room"] < 0) | ~table["limit"].duplicated()].astype(object)
    counts = table["limit"] == "max_assets", ["before", "after", "high"]
    table.loc[counts] = table.loc[counts].map("{:.0f}".format)
    table = table.assign(result=["BROKEN!" if room < 0 else "met" for room in table["room"]])
    return table.where(table.notna(), "")
