"""Running a study."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from backtester.config.loader import ConfigSource, Document, read_document
from backtester.data.audit import audit
from backtester.engine.allocate import Decision
from backtester.engine.book import BacktestResult, booked
from backtester.engine.dispatch import Provenance, decide_all
from backtester.engine.metadata import gather_metadata
from backtester.engine.plan import Plan
from backtester.engine.record import Record
from backtester.engine.tables import tabulate
from backtester.errors import InputError
from backtester.files import check_publishable
from backtester.study.planning import planned
from backtester.study.rerun import compared_with_recorded
from backtester.study.result import Result
from backtester.study.storage import FILES
from backtester.tasks import Cache, Runner

log = logging.getLogger("backtester")


class Backtested(NamedTuple):
    results: Iterator[BacktestResult]
    """Each backtest's in turn."""
    plan: Plan
    """The plan as it was run, which may lack default strategies that did not fit."""
    provenance: list[Provenance]
    cvxpy_check: str


def run(
    config: ConfigSource,
    *,
    prices: pd.DataFrame | None = None,
    returns: pd.DataFrame | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    refresh: bool = False,
    cache: str | PathLike[str] | None = None,
    check_with_cvxpy: bool = False,
) -> Result:
    """Run a study. Nothing is written, unless ``cache`` is given.

    Parameters
    ----------
    config
        A YAML file, or the same keys as a dict. ``{}`` is the default comparison.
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
    check_with_cvxpy
        Have cvxpy solve the last portfolio too, as the commands do.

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
    return _result(backtested(plan, runner, cache, check_with_cvxpy), document)


def run_into(
    folder: Path, document: Document, runner: Runner, *, refresh: bool, cache: Path | None
) -> Result:
    """Run and save. A folder that cannot be written is refused before the work starts."""

    def on_all_cores(work: Any, parts: Any) -> list[Any]:
        return runner.map(_applied, work, list(parts), "Report")

    check_publishable(folder, FILES, document.path)
    plan = planned(document, refresh=refresh)
    check_publishable(folder, FILES, document.path, document.inputs)
    with runner:
        done = backtested(plan, runner, cache, check_with_cvxpy=True)
        runner.preload(__name__, "backtester.report.charts", "backtester.report.saving")
        result = _result(done, document)
        result._save(folder, map if runner.scheduler else on_all_cores)
    return result


def _applied(work: Any, part: Any) -> Any:
    return work(part)


def backtested(
    plan: Plan, runner: Runner, cache: str | PathLike[str] | None, check_with_cvxpy: bool = False
) -> Backtested:
    if not isinstance(cache, str | PathLike | None):
        raise InputError(f"cache is {cache!r}. Give the folder to keep it in, or leave it out.")
    store = None if cache is None else Cache.inside(Path(cache))
    plan, (decisions, provenance) = plan.attempt(
        lambda plan: decide_all(
            plan.with_cvxpy_check() if check_with_cvxpy else plan, runner, store
        )
    )
    said, overruled = _cvxpys_opinion(plan, decisions)
    if overruled:
        said += " So cvxpy solved every portfolio."
        log.warning(said)
        plan = plan.without_presolve()
        decisions, provenance = decide_all(plan, runner, store)
    results = (booked(plan, *each) for each in zip(plan.backtests, decisions, strict=True))
    return Backtested(results, plan, provenance, said)


def _cvxpys_opinion(plan: Plan, decisions: list[list[Decision]]) -> tuple[str, bool]:
    sentences, overruled = [], False
    for backtest, decided in zip(plan.backtests, decisions, strict=True):
        if decided and "cvxpy" in decided[-1]:
            finding, overrules = decided[-1]["cvxpy"]
            sentences.append(f"cvxpy checked the last portfolio of {backtest.name}: {finding}.")
            overruled |= overrules
    return " ".join(sentences), overruled


def _result(done: Backtested, document: Document) -> Result:
    findings = audit(done.plan.market)
    tables = tabulate(done.plan, done.results, findings)
    metadata = gather_metadata(done.plan, document, done.provenance, done.cvxpy_check)
    record = Record(metadata, audit=findings, **tables)
    if folder := document.saved_run:
        log.warning(comparison := compared_with_recorded(record, folder))
        notices = [*metadata.notices, comparison]
        record = replace(record, metadata=metadata.model_copy(update={"notices": notices}))
    has_files = document.inputs or metadata.modules
    return Result(record, document, document.folder if has_files else None)
