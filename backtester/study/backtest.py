"""Running a study."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import pandas as pd

from backtester.config.loader import ConfigSource, Document, read_document
from backtester.data.audit import audit
from backtester.engine.book import BacktestResult, book
from backtester.engine.metadata import gather_metadata
from backtester.engine.plan import Plan
from backtester.engine.record import Record
from backtester.engine.tables import tabulate
from backtester.engine.walk import walk
from backtester.errors import InputError
from backtester.files import check_publishable
from backtester.study.planning import planned
from backtester.study.result import Result
from backtester.study.storage import FILES
from backtester.tasks import Cache, Runner
from backtester.user_code import is_users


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


def backtested(
    plan: Plan, runner: Runner, cache: str | PathLike[str] | None
) -> tuple[Iterator[BacktestResult], list[dict[str, str]]]:
    """Each backtest's books in turn, and the versions that ran."""
    if not isinstance(cache, str | PathLike | None):
        raise InputError(f"cache is {cache!r}. Give the folder to keep it in, or leave it out.")
    decisions, ran = walk(plan, runner, None if cache is None else Cache.inside(Path(cache)))
    return (book(plan, *each) for each in zip(plan.backtests, decisions, strict=True)), ran


def _result(
    plan: Plan, document: Document, runner: Runner, cache: str | PathLike[str] | None
) -> Result:
    all_books, ran = backtested(plan, runner, cache)
    findings = audit(plan.market)
    tables = tabulate(plan, all_books, findings)
    record = Record(gather_metadata(plan, document, ran), audit=findings, **tables)
    has_files = document.inputs or any(map(is_users, record.metadata.outside_code))
    return Result(record, document, document.folder if has_files else None)
