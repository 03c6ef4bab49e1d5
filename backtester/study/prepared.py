"""A config and its data, read and checked in full."""

import logging
from dataclasses import dataclass

import pandas as pd

from backtester.config.loader import Document
from backtester.config.study import StudySettings, swept_settings
from backtester.data import Market, load_market
from backtester.engine.facts import gather_facts
from backtester.engine.plan import Plan, make_plan
from backtester.engine.record import Facts
from backtester.settings import SettingError


@dataclass(frozen=True, eq=False)
class Prepared:
    market: Market
    plan: Plan
    facts: Facts


def prepare(
    document: Document,
    *,
    prices: pd.DataFrame | None = None,
    returns: pd.DataFrame | None = None,
    refresh: bool = False,
    until_today: bool = False,
) -> Prepared:
    if "distributions" in document.values:
        cause = "this config describes a simulation. Run it with `backtester simulate`."
        raise document.located(SettingError(cause, ("distributions",)))
    base = document.validate(StudySettings)
    swept = swept_settings(document, base)
    try:
        market = load_market(
            base.data,
            prices=prices,
            returns=returns,
            tickers=base.universe.tickers,
            membership=base.universe.membership,
            refresh=refresh,
            reported_at=base.window.frequency or "weekly",
        )
        plan = make_plan(swept, market, until_today=until_today)
    except SettingError as error:
        raise document.located(error) from None
    facts = gather_facts(base, swept, market, plan, document.path)
    for notice in facts.notices:
        logging.getLogger("backtester").warning(notice)
    return Prepared(market, plan, facts)
