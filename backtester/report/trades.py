"""The page that goes with a list of trades."""

from typing import Any

import pandas as pd

from backtester.report.columns import COLUMNS
from backtester.report.page import fill
from backtester.report.tables import Form, tabulate, yes_no
from backtester.trading.account import Account
from backtester.trading.trade_list import TradeList

SOURCES_SHOWN = 10
Columns = dict[str, tuple[str, Form]]
WEIGHTS: Columns = {"held": ("Held", ".2%"), "target": ("Target", ".2%")}
RISK: Columns = {"risk_before": ("Risk before", ".1%"), "risk_after": ("Risk after", ".1%")}
ASSET: Columns = {"asset": COLUMNS["asset"]}


def page(
    name: str,
    date: pd.Timestamp,
    account: Account,
    lists: list[TradeList],
    findings: pd.DataFrame,
    notices: list[str],
) -> str:
    findings = findings.assign(kind=findings["kind"].map(lambda kind: kind.replace("_", " ")))
    shown = {key: COLUMNS[key] for key in ("asset", "date", "kind", "detail")}
    return fill(
        "trades.html",
        title=f"{name}: trades",
        date=date,
        account=account,
        wealth=None if pd.isna(account.wealth) else account.wealth,
        parts=list(map(_tables, lists)),
        findings=tabulate(findings.rename(columns={"ticker": "asset"}), shown),
        notices=notices,
        pens={},
    )


def _tables(trades: TradeList) -> dict[str, Any]:
    table = trades.table.reset_index()
    traded = table[table["trade"] != 0].sort_values("trade", key=abs, ascending=False)
    traded = traded.mask(traded == "").dropna(axis=1, how="all")
    size = table[list(RISK)].abs().max(axis=1)
    columns: Columns = {
        "trade": ("Trade", "{:+.2%}".format),
        "shares": ("Shares", "{:+,.10g}".format),
        "note": ("Note", ""),
    }
    limits: Columns = {
        "limit": ("Limit", ""),
        "value": ("Target's value", ".4g"),
        "low": ("At least", ".4g"),
        "high": ("At most", ".4g"),
        "binds": ("Binds", yes_no),
    }
    return {
        "list": trades,
        "binding": trades.limits.loc[trades.limits["binds"], "limit"].tolist(),
        "uncovered": table.loc[table["note"] == "not in the data", "held"].abs().sum(),
        "trades": tabulate(traded, ASSET | WEIGHTS | columns),
        "stocks": tabulate(
            table.loc[size.fillna(0).nlargest(SOURCES_SHOWN).index], ASSET | WEIGHTS | RISK
        ),
        "sectors": tabulate(
            trades.sectors.reset_index(), {"group": ("Group", "")} | WEIGHTS | RISK
        ),
        "limits": tabulate(
            trades.limits.sort_values("binds", ascending=False, kind="stable"), limits
        ),
    }
