"""What to hold, and what to trade, as of the last date in the data."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from os import PathLike
from pathlib import Path

import pandas as pd

from backtester import io
from backtester.config.loader import ConfigSource, read_document
from backtester.data.audit import audit, recent
from backtester.engine.metadata import name_of, notices
from backtester.engine.plan import Plan
from backtester.engine.tables import latest_weights
from backtester.errors import InputError
from backtester.files import write_atomically
from backtester.settings import some
from backtester.study.backtest import backtested
from backtester.study.planning import planned
from backtester.tasks import Runner
from backtester.trading.account import Account
from backtester.trading.risk import RecentRisk
from backtester.trading.trade_list import TradeList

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
    all_books = list(backtested(plan, Runner(jobs), cache)[0])
    table = latest_weights(plan, all_books)
    for books in all_books:
        if not books.ledger.ruined and not books.backtest.draw:
            name, forecast = books.backtest.name, books.forecasts[-1]
            log.warning(f"{name}: the forecast volatility is {forecast:.1%} a year.")
    if len(table):
        _findings(plan, table.set_index("asset")["weight"])
    return table


def trades(
    config: ConfigSource,
    holdings: str | PathLike[str] | pd.DataFrame | pd.Series | Mapping[str, float],
    *,
    prices: pd.DataFrame | None = None,
    returns: pd.DataFrame | None = None,
    out: str | PathLike[str] | None = None,
    jobs: int | None = None,
    refresh: bool = False,
    cache: str | PathLike[str] | None = None,
) -> pd.DataFrame:
    """The trades from your holdings to each strategy's target, on the last date in the data.

    Forecast risk, and what else deserves a look, go to the logger ``backtester``. The parameters
    that are not listed here are those of `run`.

    Parameters
    ----------
    holdings
        A file or a table of tickers with weights, values or shares, with or without cash. A
        mapping or a Series holds weights.
    out
        A folder in which to write the page on these trades.

    Returns
    -------
    DataFrame
        ``strategy``, ``asset``, and ``held``, ``target`` and ``trade`` as decimals of wealth. If
        the holdings are values or shares, also the ``shares`` to trade, where a price is known.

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
    document = read_document(config)
    plan = planned(document, prices=prices, returns=returns, refresh=refresh, live=True)
    source = Path(holdings).expanduser() if isinstance(holdings, str | PathLike) else holdings
    account = Account.of(
        io.read_holdings(source, plan.config.data, plan.market.assets), plan.history
    )
    lists = list(_trade_lists(plan, account, Runner(jobs), cache))
    if not lists:
        raise InputError("Every strategy lost all its wealth in the backtest. Tighten the limits.")
    table = pd.concat(map(_rows, lists), ignore_index=True)
    for line in dict.fromkeys(line for each in lists for line in _remarks(each)):
        log.warning(line)
    findings = _findings(plan, table.set_index("asset")[["held", "target"]].abs().max(axis=1))
    if out is not None:
        from backtester.report.trades import page

        name, date = name_of(plan.config, document), plan.history.dates[-1]
        content = page(name, date, account, lists, findings, notices(plan, document)).encode()
        log.warning(f"Page: {_write_page(Path(out).expanduser(), date, content)}")
    return table if table["shares"].notna().any() else table.drop(columns="shares")


def _trade_lists(
    plan: Plan, account: Account, runner: Runner, cache: str | PathLike[str] | None
) -> Iterator[TradeList]:
    """A backtest that minds its holdings decides twice: from its own, and from the account's."""
    minding = [
        number
        for number, each in enumerate(plan.backtests)
        if each.strategy.mandate.follows_holdings and each.strategy.entry.estimator
    ]
    again = [plan.backtests[n]._replace(holdings=account.weights.to_numpy()) for n in minding]
    all_books = list(backtested(replace(plan, backtests=plan.backtests + again), runner, cache)[0])
    real, risk = (
        dict(zip(minding, all_books[len(plan.backtests) :], strict=True)),
        RecentRisk(plan.history),
    )
    for number, own in enumerate(all_books[: len(plan.backtests)]):
        if own.ledger.ruined:
            log.warning(
                f"{own.backtest.name} lost all its wealth in the backtest, and is left out."
            )
        else:
            yield TradeList.of(plan, account, real.get(number, own), own, risk)


def _rows(trades: TradeList) -> pd.DataFrame:
    leading = trades.backtest.labels | {"strategy": trades.backtest.strategy.label}
    rows = trades.table[["held", "target", "trade", "shares"]].reset_index()
    return pd.concat([pd.DataFrame(leading, rows.index), rows], axis=1)


def _remarks(trades: TradeList) -> Iterator[str]:
    name, table = trades.backtest.name, trades.table
    yield (
        f"{name}: the forecast volatility goes from {trades.volatility_before:.1%} to "
        f"{trades.volatility_after:.1%} a year, with a turnover of {trades.turnover:.1%}."
    )
    if trades.cap_raised:
        yield f"{name}: the other limits need more than max_turnover, so that is exceeded."
    for note, assets in table[table["note"] != ""].groupby("note"):
        action = "Traded" if assets["target"].any() else "Sold"
        yield f"{action} ({note}): {some(assets.index)}."


def _findings(plan: Plan, weights: pd.Series) -> pd.DataFrame:
    """The audit's recent ones on these assets, the heaviest first. The first few are logged."""
    largest = weights.abs().groupby(level=0).max()
    findings = recent(audit(plan.market), plan.market, largest.index.tolist())
    findings = findings.iloc[(-largest[findings["ticker"]].to_numpy()).argsort(kind="stable")]
    for ticker, date, kind, detail in findings.head(FINDINGS_SHOWN).itertuples(index=False):
        log.warning(f"{ticker} (up to {largest[ticker]:.1%}), {date:%Y-%m-%d}, {kind}: {detail}")
    if len(findings) > FINDINGS_SHOWN:
        log.warning(f"`backtester check --all` lists {len(findings) - FINDINGS_SHOWN} more.")
    return findings


def _write_page(folder: Path, date: pd.Timestamp, content: bytes) -> Path:
    """Under a new name, since an earlier page may be the record of trades that were sent."""
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give a folder for the page.")
    names = (f"trades-{date:%Y-%m-%d}{f'-{n}' if n > 1 else ''}.html" for n in count(1))
    path = next(
        p for p in map(folder.joinpath, names) if not p.exists() or p.read_bytes() == content
    )
    write_atomically(path, content)
    return path
