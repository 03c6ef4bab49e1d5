"""What to hold, and what to trade, as of the last date in the data."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import Decimal
from itertools import count
from numbers import Real
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from backtester.config.loader import ConfigSource, read_document
from backtester.data.audit import audit, recent
from backtester.data.tickers import as_spelled_in
from backtester.engine.backtest import Backtest
from backtester.engine.book import BacktestResult
from backtester.engine.metadata import name_of, notices
from backtester.engine.plan import Plan
from backtester.engine.tables import latest_weights
from backtester.errors import InputError
from backtester.files import write_atomically
from backtester.io.holdings import read_holdings
from backtester.settings import suggest
from backtester.study.backtest import Backtested, backtested
from backtester.study.planning import planned
from backtester.study.tables import to_csv
from backtester.tasks import Runner
from backtester.trading import remarks
from backtester.trading.account import WEEK, Account
from backtester.trading.risk import RecentRisk
from backtester.trading.trade_list import IN_MONEY, TradeList

FINDINGS_SHOWN = 10
log = logging.getLogger("backtester")


def weights(
    config: ConfigSource,
    *,
    prices: pd.DataFrame | None = None,
    returns: pd.DataFrame | None = None,
    jobs: int | None = None,
    refresh: bool = False,
    cache: str | PathLike[str] | None = None,
    check_with_cvxpy: bool = False,
) -> pd.DataFrame:
    """The portfolio that each strategy would hold from the last date in the data.

    The parameters are those of `run`. Each portfolio's forecast volatility, and the audit's recent
    findings on what it holds, go to the logger ``backtester``.

    Returns
    -------
    DataFrame
        ``date``, ``strategy``, ``asset`` and ``weight``, a decimal: a row for each holding.

    Examples
    --------
    >>> import backtester
    >>> today = backtester.weights({
    ...     "data": {"sample": "sp500", "start": 2010},
    ...     "universe": {"tickers": ["GE", "JNJ", "KO", "XOM"]},
    ...     "strategies": {"1/N": "equal_weight"},
    ... })
    >>> today["weight"].tolist()
    [0.25, 0.25, 0.25, 0.25]
    """
    document = read_document(config)
    plan = planned(document, prices=prices, returns=returns, refresh=refresh, live=True)
    done = backtested(plan, Runner(jobs), cache, check_with_cvxpy)
    results = list(done.results)
    table = latest_weights(plan, results)
    _say([*notices(plan, document), done.cvxpy_check])
    for result in results:
        if not result.ledger.ruined and not result.backtest.draw:
            name, forecast = result.backtest.name, result.forecasts[-1]
            log.warning(f"{name}: the forecast volatility is {forecast:.1%} a year.")
    if len(table):
        held = table.set_index("asset")["weight"]
        _show_findings(recent(audit(plan.market), plan.market, held.index), held)
    return table


def trades(
    config: ConfigSource,
    holdings: str | PathLike[str] | pd.DataFrame | pd.Series | Mapping[str, float],
    *,
    value: float | None = None,
    keep: Iterable[str] = (),
    min_order: float = 0.0,
    prices: pd.DataFrame | None = None,
    returns: pd.DataFrame | None = None,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    refresh: bool = False,
    cache: str | PathLike[str] | None = None,
    check_with_cvxpy: bool = False,
) -> pd.DataFrame:
    """The orders from your holdings to each strategy's target, on the last date in the data.

    The fund's value, its cash, its breaches and its forecast risk go to the logger ``backtester``.
    The parameters that are not listed here are those of `run`.

    Parameters
    ----------
    holdings
        A file or a table of tickers with weights, values or shares, with or without cash. A
        mapping or a Series holds weights.
    value
        The fund's value as the broker shows it. The holdings must add up to it, and weights are
        taken as shares of it.
    keep
        The tickers of holdings to leave alone.
    min_order
        The least amount worth ordering, in the account's currency.
    out
        A folder in which to write each strategy's orders, and a page on them.

    Returns
    -------
    DataFrame
        ``strategy``, ``asset``, and ``held``, ``target`` and ``trade`` as decimals of wealth. If
        its value is known, also the ``shares`` to order, their ``price`` and ``amount``, and
        ``shares_before`` and ``shares_after``. A count is NaN where no price is known.

    Examples
    --------
    >>> import backtester
    >>> config = {
    ...     "data": {"sample": "sp500", "start": 2010},
    ...     "universe": {"tickers": ["GE", "JNJ", "KO", "XOM"]},
    ...     "strategies": {"1/N": "equal_weight"},
    ... }
    >>> backtester.trades(config, {"GE": 0.5, "KO": 0.25})["trade"].tolist()
    [-0.25, 0.25, 0.0, 0.25]
    """
    if value is not None and not (isinstance(value, Real) and 0 < value < np.inf):
        raise InputError(f"The fund's value is {value!r}. Give a positive amount.")
    if not (isinstance(min_order, Real) and 0 <= float(min_order) < np.inf):
        raise InputError(f"The least order is {min_order!r}. Give an amount, or leave it out.")
    if out is not None and Path(out).expanduser().is_file():
        raise InputError(f"{out} is a file. Give a folder for the orders.")
    document = read_document(config)
    plan = planned(document, prices=prices, returns=returns, refresh=refresh, live=True)
    source = Path(holdings).expanduser() if isinstance(holdings, str | PathLike) else holdings
    held = read_holdings(source, plan.config.data, plan.market.assets, value)
    account = Account.of(held, plan.market, value)
    if min_order and np.isnan(account.wealth):
        raise InputError("The least order is money, and the holdings are weights. Add --value.")
    kept = _kept(plan, account, [keep] if isinstance(keep, str) else keep)
    general = [*remarks.on_schedule(plan), *remarks.on_account(account)]
    _say(general)
    done = backtested(_from_account(plan, account, kept), Runner(jobs), cache, check_with_cvxpy)
    lists = list(_trade_lists(done, account, kept, min_order))
    if not lists:
        raise InputError("Every strategy lost all its wealth in the backtest. Tighten the limits.")
    for each in lists:
        _say(
            [f"{each.backtest.name}:", *(f"  {line}" for line in remarks.on_orders(account, each))]
        )
    small_print = [*notices(plan, document), *filter(None, [done.cvxpy_check])]
    _say(small_print)
    findings = _findings_on_orders(plan, lists)
    if out is not None:
        from backtester.report.trades import page

        name, date = name_of(plan.config, document), plan.history.dates[-1]
        files = {
            "trades{}.html": page(
                name, date, general, account, lists, findings, small_print
            ).encode()
        }
        for each in lists:
            label = re.sub(r"[^\w.]+", "_", each.backtest.name)[:80]
            while f"orders{{}}-{label}.csv".casefold() in map(str.casefold, files):
                label += "_"
            files[f"orders{{}}-{label}.csv"] = orders_csv(_rows(each, each.orders, account))
        _say(f"Wrote {path}" for path in _write_beside_earlier(Path(out).expanduser(), date, files))
    return pd.concat([_rows(each, each.table, account) for each in lists], ignore_index=True)


def orders_csv(table: pd.DataFrame) -> bytes:
    """The table as CSV, with whole counts of shares written without a decimal point."""
    counts = table.filter(like="shares").map("{:.15g}".format, na_action="ignore")
    return to_csv(table.assign(**counts.map(Decimal, na_action="ignore")))


def _say(lines: Iterable[str]) -> None:
    for line in filter(None, lines):
        log.warning(line)


def _kept(plan: Plan, account: Account, named: Iterable[str]) -> pd.Series:
    """By ticker: why a holding stays. One without a fresh price cannot be sold."""
    held, history = account.weights.index[account.weights != 0], plan.history
    tests = plan.eligibility.tests(len(history.days) - 1, plan.config.universe)
    halted = history.assets[~(history.quoted[-1] & tests["a frozen price"])]
    kept = dict.fromkeys(held[held.isin(halted)], "no fresh quote")
    for ticker in as_spelled_in(held, named):
        if ticker not in held:
            raise InputError(f"The fund holds no {ticker} to keep. {suggest(ticker, held)}")
        kept[ticker] = "as asked"
    return pd.Series(kept, dtype=object)


def _from_account(plan: Plan, account: Account, kept: pd.Series) -> Plan:
    """A backtest that minds its holdings decides twice: from the account's, and from its own."""
    held, staying = account.weights.to_numpy(), account.weights.loc[kept.index]
    again = [
        _keeping(each._replace(holdings=held), staying, plan.history.assets)
        for each in plan.backtests
        if each.follows_holdings or (len(kept) and each.strategy.entry.estimator)
    ]
    return replace(plan, backtests=again + plan.backtests)


def _keeping(backtest: Backtest, kept: pd.Series, tickers: np.ndarray) -> Backtest:
    """A kept holding below ``min_position`` is set aside, where that limit cannot reach it."""
    if kept.empty:
        return backtest
    *earlier, last = backtest.rebalances
    small = kept.index[kept.abs() < (backtest.strategy.mandate.min_position or 0)]
    if len(small) and backtest.strategy.entry.estimator:
        last = last._replace(assets=last.assets[~np.isin(tickers[last.assets], small)])
    return backtest._replace(rebalances=[*earlier, last], kept=kept)


def _trade_lists(
    done: Backtested, account: Account, kept: pd.Series, min_order: float
) -> Iterator[TradeList]:
    real: dict[object, BacktestResult] = {}
    risk = RecentRisk(done.plan.history)
    for result in done.results:
        backtest = result.backtest
        first = real.setdefault((backtest.strategy, backtest.draw), result)
        if backtest.holdings is None and result.ledger.ruined:
            log.warning(f"{backtest.name} lost all its wealth in the backtest, and is left out.")
        elif backtest.holdings is None:
            yield TradeList.of(done.plan, account, first, result, kept, min_order, risk)


def _rows(trades: TradeList, table: pd.DataFrame, account: Account) -> pd.DataFrame:
    leading = trades.backtest.labels | {"strategy": trades.backtest.strategy.label}
    rows = table[
        ["held", "target", "trade", *([] if np.isnan(account.wealth) else IN_MONEY)]
    ].reset_index()
    return pd.concat([pd.DataFrame(leading, rows.index), rows], axis=1)


def _findings_on_orders(plan: Plan, lists: list[TradeList]) -> pd.DataFrame:
    """An old finding bears only on an order that was worked out from the asset's past."""
    orders = pd.concat(each.orders["order"] for each in lists)
    fitted = {
        a
        for each in lists
        if each.backtest.strategy.forecasts or each.backtest.strategy.entry.optimizer
        for a in each.orders.index
    }
    found = recent(audit(plan.market), plan.market, orders.index)
    is_current = (found["kind"] == "pinned") | (found["date"] >= plan.history.dates[-1] - WEEK)
    return _show_findings(found[is_current | found["ticker"].isin(fitted)], orders)


def _show_findings(findings: pd.DataFrame, weights: pd.Series) -> pd.DataFrame:
    """The heaviest first. The first few are logged."""
    largest = weights.abs().groupby(level=0).max()
    findings = findings.iloc[(-largest[findings["ticker"]].to_numpy()).argsort(kind="stable")]
    for ticker, date, kind, detail in findings.head(FINDINGS_SHOWN).itertuples(index=False):
        log.warning(f"{ticker} (up to {largest[ticker]:.1%}), {date:%Y-%m-%d}, {kind}: {detail}")
    if len(findings) > FINDINGS_SHOWN:
        log.warning(f"`backtester check --all` lists {len(findings) - FINDINGS_SHOWN} more.")
    return findings


def _write_beside_earlier(folder: Path, date: pd.Timestamp, files: dict[str, bytes]) -> list[Path]:
    """Earlier files may be the record of orders that were sent, so the new ones are numbered."""
    for number in count(1):
        stamp = f"-{date:%Y-%m-%d}{f'-{number}' if number > 1 else ''}"
        paths = {folder / name.format(stamp): content for name, content in files.items()}
        if all(not path.exists() or path.read_bytes() == new for path, new in paths.items()):
            break
    for path, content in paths.items():
        if not path.exists():
            write_atomically(path, content)
    return list(paths)
