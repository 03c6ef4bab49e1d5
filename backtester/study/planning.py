"""A config and its data, read and checked in full."""

import logging
from pathlib import Path

import pandas as pd

from backtester.config.loader import Document
from backtester.config.study import StudySettings, each_setting
from backtester.engine.metadata import notices
from backtester.engine.plan import Plan, make_plan
from backtester.io import load_market
from backtester.report import check_table
from backtester.settings import SettingError
from backtester.study.examples import default_strategies


def planned(
    document: Document,
    *,
    prices: pd.DataFrame | None = None,
    returns: pd.DataFrame | None = None,
    refresh: bool = False,
    live: bool = False,
) -> Plan:
    if "distributions" in document.values:
        cause = "this config describes a simulation. Run it with `backtester simulate`."
        raise document.located(SettingError(cause, ("distributions",)))
    if by_default := "strategies" not in document.values:
        document = document.with_values({"strategies": default_strategies()})
    config = document.validate(StudySettings)
    settings = each_setting(document, config)
    if prices is not None or returns is not None:
        config = config.model_copy(update={"data": config.data.without_source()})
    mandates = [each.portfolio for each in settings.values()]
    mandates += [own.portfolio for each in settings.values() for own in each.strategies.values()]
    groups = {
        name: document.folder / Path(name).expanduser()
        for name in (mandate.grouped_by for mandate in mandates)
        if name and name not in (config.data.characteristics or ())
    }
    try:
        market = load_market(
            config.data,
            prices=prices,
            returns=returns,
            tickers=config.universe.tickers,
            membership=config.universe.membership,
            groups=groups,
            refresh=refresh,
            reported_at=config.window.frequency or "weekly",
            for_orders=live,
        )
        check_table(
            config.evaluation, swept=bool(config.sweep), benchmark=market.benchmark is not None
        )
        plan = make_plan(config, settings, market, live=live, may_leave_out=by_default)
    except SettingError as error:
        raise document.located(error) from None
    document.inputs.extend(market.inputs)
    for notice in [] if live else notices(plan, document):
        logging.getLogger("backtester").warning(notice)
    return plan
