"""What a run would do, in words."""

from collections.abc import Iterator

import numpy as np

from backtester import data
from backtester.config.loader import Document
from backtester.data import Market
from backtester.engine.study import Strategy
from backtester.estimators.registry import describe
from backtester.study.prepared import prepare

FINDINGS_SHOWN = 20


def check(document: Document, *, refresh: bool, all_findings: bool) -> Iterator[str]:
    prepared = prepare(document, refresh=refresh)
    market, study, timelines = prepared.market, prepared.plan.study, prepared.plan.timelines
    yield f"{prepared.facts.name}: the config is valid."
    yield ""
    yield f"Data: {market.source}"
    yield (
        f"  {len(market.assets):,} assets, {len(market.dates):,} rows of {market.frequency} "
        f"{market.kind}, {market.dates[0]:%Y-%m-%d} to {market.dates[-1]:%Y-%m-%d}."
    )
    yield from _references(market)
    yield from (f"  {limit}" for limit in market.limits)

    first = timelines[0].rebalances
    sizes = [len(rebalance.assets) for timeline in timelines for rebalance in timeline.rebalances]
    yield ""
    yield (
        f"A run would rebalance {len(first):,} times from {study.date(first[0].period):%Y-%m-%d}, "
        f"among {' to '.join(map(str, sorted({min(sizes), max(sizes)})))} assets, and report "
        f"{len(study.closes) - 1 - first[0].period:,} {study.frequency} returns."
    )
    if len(timelines) > 1:
        yield f"  It would repeat that on {len(timelines):,} combinations of draw and setting."
    yield from map(_line, study.settings[0].strategies)

    findings = data.audit(market)
    shown = findings if all_findings else findings.head(FINDINGS_SHOWN)
    yield ""
    yield f"Audit: {len(findings):,} findings, the worst first." if len(shown) else "Audit: clean."
    for ticker, date, kind, detail in shown.itertuples(index=False):
        yield f"  {ticker:<8} {date:%Y-%m-%d}  {kind}: {detail}"
    if len(shown) < len(findings):
        yield f"  --all lists the other {len(findings) - len(shown):,}."


def _references(market: Market) -> Iterator[str]:
    """Their annual returns, in which a misread unit would stand out."""
    per_year = 365.25 * (len(market.dates) - 1) / (market.dates[-1] - market.dates[0]).days
    named = {f"The benchmark, {market.benchmark_name},": market.benchmark}
    for name, returns in (named | {"The risk-free rate": market.risk_free}).items():
        if returns is not None:
            annual = np.expm1(per_year * np.nanmean(np.log1p(returns)))
            yield f"  {name} earned {annual:.2%} a year."


def _line(strategy: Strategy) -> str:
    window = strategy.window
    line = (
        f"  {strategy.label}: {describe(strategy.estimator)['estimator']} on {window.length} "
        f"{window.frequency} {window.returns} returns"
    )
    if strategy.tuning:
        line += f", tuned ({strategy.tuning}) over {len(strategy.candidates)} candidates"
    mandate = strategy.mandate
    given = (f"{key} {value:g}" for key, value in mandate if isinstance(value, float) and value)
    limits = [*(["long only"] if mandate.min_weight == 0 else []), *given]
    if mandate.bounds:
        limits.append(f"own bounds on {len(mandate.bounds)} assets")
    if mandate.groups:
        limits.append(f"limits on {len(mandate.groups.members)} groups")
    return f"{line}; {', '.join(limits) or 'no limits'}"
