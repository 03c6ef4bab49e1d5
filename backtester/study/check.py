"""What a run would do, in words."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from backtester.analysis.words import counted
from backtester.config.loader import Document
from backtester.data import Market
from backtester.data.audit import audit
from backtester.data.periods import History
from backtester.engine.backtest import Strategy
from backtester.engine.metadata import name_of
from backtester.engine.preflight import groups_of
from backtester.errors import InputError
from backtester.estimators.registry import describe
from backtester.files import write_atomically
from backtester.io import proposed_corrections
from backtester.study.planning import planned
from backtester.study.tables import to_csv

FINDINGS_SHOWN = 20


def check(
    document: Document, *, refresh: bool, all_findings: bool, corrections: Path | None
) -> Iterator[str]:
    if corrections and corrections.exists():
        raise InputError(f"{corrections} exists, and may hold your review. Choose a new file.")
    plan = planned(document, refresh=refresh)
    market = plan.market
    yield f"{name_of(plan.config, document)}: the config is valid."
    yield ""
    yield f"Data: {market.source}"
    yield (
        f"  {len(market.assets):,} assets, {len(market.dates):,} rows of {market.frequency} "
        f"{market.kind}, {market.dates[0]:%Y-%m-%d} to {market.dates[-1]:%Y-%m-%d}."
    )
    yield from _references(market)
    yield from (f"  {limit}" for limit in market.limits)

    first = plan.backtests[0].rebalances
    sizes = [len(rebalance.assets) for each in plan.backtests for rebalance in each.rebalances]
    yield ""
    yield (
        f"A run would rebalance {len(first):,} times from {market.dates[first[0].row]:%Y-%m-%d}, "
        f"among {' to '.join(map(str, sorted({min(sizes), max(sizes)})))} assets, and report "
        f"{len(plan.closes) - 1:,} {plan.periods.frequency} returns."
    )
    if (repeats := len(plan.backtests) // len(plan.config.strategies)) > 1:
        yield f"  It would repeat that on {repeats:,} combinations of draw and setting."
    yield from (
        _line(each, plan.history) for each in plan.strategies[: len(plan.config.strategies)]
    )

    findings = audit(market)
    shown = findings if all_findings else findings.head(FINDINGS_SHOWN)
    yield ""
    yield (
        f"Audit: {counted(len(findings), 'finding')}, the worst first."
        if len(shown)
        else "Audit: clean."
    )
    for ticker, date, kind, detail in shown.itertuples(index=False):
        yield f"  {ticker:<8} {date:%Y-%m-%d}  {kind}: {detail}"
    if len(shown) < len(findings):
        yield f"  --all lists the other {len(findings) - len(shown):,}."
    if corrections:
        write_atomically(corrections, to_csv(mendings := proposed_corrections(market)))
        kept = (mendings["action"] == "keep").sum()
        yield ""
        yield (
            f"Wrote {len(mendings) - kept:,} proposed corrections to {corrections}, and {kept:,} "
            "moves marked keep that may be real. Review them, then set data.corrections."
        )


def _references(market: Market) -> Iterator[str]:
    """Their annual returns, in which a misread unit would stand out."""
    per_year = 365.25 * (len(market.dates) - 1) / (market.dates[-1] - market.dates[0]).days
    named = {f"The benchmark, {market.benchmark_name},": market.benchmark}
    for name, returns in (named | {"The risk-free rate": market.risk_free}).items():
        if returns is not None:
            annual = np.expm1(per_year * np.nanmean(np.log1p(returns)))
            yield f"  {name} earned {annual:.2%} a year."


def _line(strategy: Strategy, history: History) -> str:
    entry, window, mandate = strategy.entry, strategy.window, strategy.mandate
    line = f"the weights in {entry.weights}" if isinstance(entry.weights, Path) else "given weights"
    if entry.model:
        name = describe(entry.model)["estimator"]
        line = f"{name} on {window.length} {window.frequency} {window.returns} returns"
    if entry.tune:
        line += f", tuned ({entry.tuning}) over {len(strategy.candidates)} candidates"
    numeric = (
        f"{key} {value:g}"
        for key, value in mandate
        if type(value) in (int, float) and value and (key, value) != ("budget", 1)
    )
    limits = [*(["long only"] if mandate.min_weight == 0 else []), *numeric]
    if strategy.forecasts:
        limits.insert(0, mandate.goal.title[0].lower() + mandate.goal.title[1:])
    if mandate.signal_used:
        limits.append(f"the signal {mandate.signal_used}")
    if mandate.min_return == "top_quintile":
        limits.append("min_return top_quintile")
    if mandate.bounds:
        limits.append(f"own bounds on {len(mandate.bounds)} assets")
    if mandate.groups:
        limits.append(f"limits on {len(groups_of(strategy, history))} groups")
    return f"  {strategy.label}: {line}; {', '.join(limits) or 'no limits'}"
