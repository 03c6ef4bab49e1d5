"""Running a study."""

from pathlib import Path

import pandas as pd

from backtester import data
from backtester.config.loader import ConfigSource, Document, read_document
from backtester.engine.record import Record
from backtester.engine.tables import latest_weights, tabulate
from backtester.engine.walk import walk
from backtester.files import check_publishable
from backtester.study.identity import identity
from backtester.study.prepared import Prepared, prepare
from backtester.study.result import Result
from backtester.study.storage import TABLES
from backtester.tasks import Checkpoint, Runner


def run(
    config: ConfigSource,
    *,
    prices: pd.DataFrame | None = None,
    returns: pd.DataFrame | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    refresh: bool = False,
) -> Result:
    """Run the study that a YAML file or a dict describes. Nothing is written.

    ``prices`` or ``returns``, dates by assets, takes the place of the config's source. ``jobs``
    defaults to all cores, ``scheduler`` is the address of a Dask cluster to use instead, and
    ``refresh`` downloads Yahoo's prices again.
    """
    runner = Runner(jobs, scheduler)
    prepared = prepare(read_document(config), prices=prices, returns=returns, refresh=refresh)
    return _backtest(prepared, runner)


def run_into(
    folder: Path, document: Document, *, jobs: int | None, scheduler: str | None, refresh: bool
) -> Result:
    """Run and save, with a checkpoint beside the folder until the run is safely there."""
    tables = (f"{name}.csv" for name in (*TABLES, "summary", "comparisons"))
    check_publishable(folder, ["report.html", "run.json", *tables])
    prepared = prepare(document, refresh=refresh)
    log = folder.resolve().with_name(f".{folder.resolve().name}.checkpoint")
    result = _backtest(prepared, Runner(jobs, scheduler, Checkpoint(log, identity(prepared))))
    result.save(folder)
    log.unlink(missing_ok=True)
    return result


def weights(
    config: ConfigSource,
    *,
    prices: pd.DataFrame | None = None,
    returns: pd.DataFrame | None = None,
    jobs: int | None = None,
    refresh: bool = False,
) -> pd.DataFrame:
    """The portfolio that each strategy would hold from the last date in the data."""
    document = read_document(config)
    plan = prepare(document, prices=prices, returns=returns, refresh=refresh, until_today=True).plan
    return latest_weights(plan, walk(plan, Runner(jobs)))


def _backtest(prepared: Prepared, runner: Runner) -> Result:
    with runner.sharing(prepared.plan.study):
        walked = walk(prepared.plan, runner)
    tables = tabulate(prepared.plan, walked, prepared.market)
    return Result(Record(prepared.facts, audit=data.audit(prepared.market), **tables))
