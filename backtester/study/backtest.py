"""Running a study."""

import logging
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import pandas as pd

from backtester import data
from backtester.config.loader import ConfigSource, Document, read_document
from backtester.data.audit import recent
from backtester.engine.book import Books, book
from backtester.engine.facts import gather_facts
from backtester.engine.plan import Plan
from backtester.engine.record import Record
from backtester.engine.tables import latest_weights, tabulate
from backtester.engine.walk import walk
from backtester.files import check_publishable
from backtester.study.planning import planned
from backtester.study.result import Result
from backtester.study.storage import FILES
from backtester.tasks import Cache, Runner
from backtester.user_code import is_users

FINDINGS_SHOWN = 10


def run(
    config: ConfigSource,
    *,
    prices: pd.DataFrame | None = None,
    returns: pd.DataFrame | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    refresh: bool = False,
    cache: str | PathLike[str] | None = None,
) -> Result:
    """Run a study. Nothing is written, unless ``cache`` is given.

    Parameters
    ----------
    config
        A YAML file, or the same keys as a dict.
    prices, returns
        Dates by assets: adjusted prices, or simple returns as decimals. Either takes the place of
        the config's source.
    jobs
        How many processes to use. Default: all cores.
    scheduler
        The address of a Dask cluster to use instead.
    refresh
        Download Yahoo's prices again.
    cache
        A folder that keeps finished portfolios for later runs.

    Examples
    --------
    >>> import backtester
    >>> result = backtester.run({
    ...     "data": {"sample": "sp500", "start": 2009},
    ...     "universe": {"tickers": ["GE", "JNJ", "KO", "XOM"]},
    ...     "strategies": {"1/N": "equal_weight", "Ledoit-Wolf": "ledoit_wolf"},
    ... })
    >>> result.summary["annual_volatility"].idxmin()
    'Ledoit-Wolf'
    """
    runner, document = Runner(jobs, scheduler), read_document(config)
    plan = planned(document, prices=prices, returns=returns, refresh=refresh)
    return _result(plan, document, runner, cache)


def run_into(
    folder: Path, document: Document, runner: Runner, *, refresh: bool, cache: Path | None
) -> Result:
    """Run and save. A folder that cannot be written is refused before the work starts."""
    check_publishable(folder, FILES, document.path)
    plan = planned(document, refresh=refresh)
    check_publishable(folder, FILES, document.path, document.inputs)
    result = _result(plan, document, runner, cache)
    result.save(folder)
    return result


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
    plan = planned(document, prices=prices, returns=returns, refresh=refresh, today=True)
    all_books = list(backtested(plan, Runner(jobs), cache)[0])
    table = latest_weights(plan, all_books)
    for line in _before_trading(plan, all_books, table):
        logging.getLogger("backtester").warning(line)
    return table


def backtested(
    plan: Plan, runner: Runner, cache: str | PathLike[str] | None
) -> tuple[Iterator[Books], list[dict[str, str]]]:
    """Each backtest's books in turn, and the versions that ran."""
    decisions, ran = walk(plan, runner, None if cache is None else Cache.inside(Path(cache)))
    return (book(plan, *each) for each in zip(plan.backtests, decisions, strict=True)), ran


def _result(
    plan: Plan, document: Document, runner: Runner, cache: str | PathLike[str] | None
) -> Result:
    all_books, ran = backtested(plan, runner, cache)
    audit = data.audit(plan.market)
    tables = tabulate(plan, all_books, audit)
    record = Record(gather_facts(plan, document, ran), audit=audit, **tables)
    has_files = document.inputs or any(map(is_users, record.facts.outside_code))
    return Result(record, document, document.folder if has_files else None)


def _before_trading(plan: Plan, all_books: list[Books], table: pd.DataFrame) -> Iterator[str]:
    for books in all_books:
        if not books.ledger.ruined and not books.backtest.draw:
            name = ", ".join(
                filter(None, [books.backtest.strategy.label, books.backtest.strategy.setting])
            )
            yield f"{name}: the forecast volatility is {books.forecasts[-1]:.1%} a year."
    if table.empty:
        return
    largest = table["weight"].abs().groupby(table["asset"]).max()
    findings = recent(data.audit(plan.market), plan.market, largest.index.tolist())
    findings = findings.iloc[(-largest[findings["ticker"]].to_numpy()).argsort(kind="stable")]
    for ticker, date, kind, detail in findings.head(FINDINGS_SHOWN).itertuples(index=False):
        yield f"{ticker}, with up to {largest[ticker]:.1%}: {kind} on {date:%Y-%m-%d}: {detail}"
    if len(findings) > FINDINGS_SHOWN:
        yield f"`backtester check --all` lists {len(findings) - FINDINGS_SHOWN} more such findings."
