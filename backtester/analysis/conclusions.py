"""The verdict: what the numbers allow one to say, in plain sentences."""

from typing import Any

import pandas as pd

from backtester.analysis import metrics
from backtester.analysis.blocks import FEWEST_RETURNS, LEVEL
from backtester.analysis.pairwise import compare, ranking
from backtester.analysis.paths import Paths
from backtester.analysis.summary import wins
from backtester.analysis.words import counted, listed, share
from backtester.engine.record import Record


def verdict(record: Record) -> list[str]:
    """Which strategy had the least risk, by how much, and which cannot be told apart from it."""
    paths = Paths.of(record)
    order = ranking(paths.pooled)
    if not order:
        return ["No strategy survived, so none can be called the least risky.", *_ruin(paths)]
    if len(paths.dates) < 2:
        return ["There is only one return, which is too few to measure risk.", *_ruin(paths)]
    best = order[0]
    pairs = compare(paths.pooled, paths.strategies, paths)
    return [
        _headline(paths, best, rivals=len(order) - 1),
        *_against_the_rest(paths, pairs[pairs["strategy"] == paths.strategies[best]]),
        *_across_draws(paths, best),
        *_across_settings(paths, best),
        *_sharpe(pairs),
        *_ruin(paths),
    ]


def _headline(paths: Paths, best: int, rivals: int) -> str:
    name, volatility = paths.strategies[best], paths.volatility[..., best].mean()
    sizes = {"draw": len(paths.draws), "setting": len(paths.settings)}
    over = listed(counted(size, noun) for noun, size in sizes.items() if size > 1)
    figure = f"volatility of {volatility:.2%} a year" + (over and f", on average over {over}")
    if rivals:
        return f"{name} had the least risk: a {figure}."
    return f"{name} had a {figure}, with no other strategy to compare it with."


def _against_the_rest(paths: Paths, pairs: pd.DataFrame) -> list[str]:
    twins, rivals = pairs[pairs["identical"]], pairs[~pairs["identical"]]
    sentences = []
    if len(twins):
        sentences.append(f"There is no difference between it and {listed(twins['versus'])}.")
    if rivals.empty:
        return sentences
    if len(paths.dates) < FEWEST_RETURNS:
        return [*sentences, f"{len(paths.dates)} returns are too few to test whether that is luck."]
    real = rivals["corrected_p_value"] < LEVEL
    if real.any():
        beaten = rivals[real]
        nearest, *others = beaten.itertuples()
        margins = listed(map(_margin, [nearest, *others[-1:]]))
        sentences.append(
            f"Its lead over {listed(beaten['versus'])} is more than chance would explain. "
            f"It was {margins}."
        )
    if not real.all():
        close = rivals[~real]
        sentences.append(
            f"It cannot be told apart from {listed(close['versus'], joined_by='or')}. "
            f"It was {_margin(next(close.itertuples()))}."
        )
    return sentences


def _margin(pair: Any) -> str:
    if pair.ratio_high < 1:
        span = f"{1 - pair.ratio_high:.1%} to {1 - pair.ratio_low:.1%}"
    elif pair.ratio_high < 2:
        span = f"from {1 - pair.ratio_low:.1%} less to {pair.ratio_high - 1:.1%} more"
    else:
        span = f"from {1 - pair.ratio_low:.1%} less to over twice as much"
    lead = abs(1 - pair.volatility_ratio)
    return f"{lead:.1%} less volatile than {pair.versus} (95% interval: {span})"


def _across_draws(paths: Paths, best: int) -> list[str]:
    if len(paths.draws) < 2 or len(paths.strategies) < 2:
        return []
    rate = wins(paths.volatility, metrics.ruined(paths.values))[..., best].mean()
    return [
        f"It was the least volatile in {share(rate)} of the draws. They share one market history, "
        "so the tests compare stretches of time, not draws."
    ]


def _across_settings(paths: Paths, best: int) -> list[str]:
    if len(paths.settings) < 2:
        return []
    returns = paths.values[:, :, best].swapaxes(0, 1)
    lowest, *_, highest = ranking(returns)
    pairs = compare(returns, paths.settings, paths, families=len(paths.strategies))
    pairs = pairs[pairs["strategy"] == paths.settings[lowest]]
    if pairs["identical"].all():
        return [f"The settings made no difference to {paths.strategies[best]}."]
    volatility = paths.volatility[..., best].mean(axis=1)
    worse = listed(pairs.loc[pairs["corrected_p_value"] < LEVEL, "versus"], most=4)
    finding = f"it beats {worse}" if worse else "it cannot be told apart from the others"
    return [
        f"The volatility of {paths.strategies[best]} ranged from {volatility[lowest]:.2%} "
        f"({paths.settings[lowest]}) to {volatility[highest]:.2%} ({paths.settings[highest]}). "
        f"The lowest setting is picked in hindsight; allowing for that, {finding}."
    ]


def _sharpe(pairs: pd.DataFrame) -> list[str]:
    tested = pairs[pairs["sharpe_p_value"].notna() & ~pairs["identical"]]
    if tested.empty:
        return []
    real = tested[tested["sharpe_corrected_p_value"] < LEVEL]
    if real.empty:
        return ["No difference in Sharpe ratio is more than chance would explain."]
    findings = (
        f"{pair.strategy} is {'above' if pair.sharpe_difference > 0 else 'below'} {pair.versus}"
        for pair in real.itertuples()
    )
    return [f"In Sharpe ratio, and beyond chance, {listed(findings, most=4)}."]


def _ruin(paths: Paths) -> list[str]:
    runs = len(paths.pooled)
    return [
        f"{name} lost all its wealth{f' in {count} of {runs} runs' if runs > 1 else ''}, "
        "so it is not ranked."
        for name, count in zip(
            paths.strategies, metrics.ruined(paths.pooled).sum(axis=0), strict=True
        )
        if count
    ]
