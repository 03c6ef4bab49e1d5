"""The verdict: what the numbers allow one to say, in plain sentences."""

from itertools import permutations

import numpy as np

from backtester.analysis import flagged, metrics
from backtester.analysis.inference.difference import LEVEL
from backtester.analysis.inference.pairwise import Contest, contests
from backtester.analysis.inference.typical import BLOCK_NAME
from backtester.analysis.labels import short_labels
from backtester.analysis.paths import Paths
from backtester.analysis.summary import wins
from backtester.analysis.words import counted, listed, share
from backtester.engine.record import Record

CLEAR_LEAD = 0.02
"""Two runners-up that swap places between horizons matter if each leads by this much in turn."""
FEWEST_AT_A_HORIZON = 12


def verdict(record: Record) -> list[str]:
    """Which strategy had the least risk, by how much, and which others may yet be the best."""
    paths = Paths.of(record)
    if paths.universes_differ:
        each = zip(short_labels(record.metadata), contests(paths).values(), strict=True)
        found = [f"With {label}: {' '.join(_findings(one, brief=True))}" for label, one in each]
    else:
        found = _findings(Contest.of(paths), brief=False)
    return [*found, *flagged.sentences(record)]


def _findings(contest: Contest, brief: bool) -> list[str]:
    if not contest.ranking:
        return ["No strategy survived, so none can be called the least risky.", *_ruin(contest)]
    if np.isnan(contest.volatility[contest.ranking[0]]):
        count = (
            "only one" if len(contest.paths.dates) == 1 else f"no whole {contest.paths.frequency}"
        )
        return [f"There is {count} return, which is too few to measure risk.", *_ruin(contest)]
    found = [_headline(contest), *_best_set(contest, brief), *_typical(contest), *_horizon(contest)]
    if not brief:
        found += [*_across_draws(contest), *_across_settings(contest), *_sharpe(contest)]
    return [*found, *_ruin(contest)]


def _measure(paths: Paths) -> str:
    return "tracking error" if paths.active else "volatility"


def _block(paths: Paths) -> str:
    return BLOCK_NAME[paths.finest.frequency]


def _headline(contest: Contest) -> str:
    paths, best = contest.paths, contest.ranking[0]
    settings = 1 if paths.universes_differ else len(paths.settings)
    sizes = {"draw": len(paths.draws), "setting": settings}
    over = listed(counted(size, noun) for noun, size in sizes.items() if size > 1)
    figure = f"{_measure(paths)} of {contest.volatility[best]:.2%} a year"
    figure += over and f", on average over {over}"
    if len(contest.ranking) > 1:
        return f"{contest.labels[best]} had the least risk: a {figure}."
    return f"{contest.labels[best]} had a {figure}, with no other strategy to compare it with."


def _best_set(contest: Contest, brief: bool) -> list[str]:
    tests, names, leader = contest.tests, contest.labels, contest.ranking[0]
    twins = tests.second[tests.identical & (tests.first == leader)].tolist()
    said = []
    if twins:
        said.append(f"There is no difference between it and {listed(names[i] for i in twins)}.")
    if len(twins) == len(contest.ranking) - 1:
        return said
    if np.isnan(tests.p_value[~tests.identical]).all():
        count = len(contest.paths.dates)
        return [*said, f"{count} returns are too few, or too steady, to test whether that is luck."]
    kept = [i for i in contest.ranking if tests.in_best_set[i] and i not in twins]
    out = [i for i in contest.ranking if not tests.in_best_set[i]]
    possible, ruled_out = listed((names[i] for i in kept), joined_by="or"), [names[i] for i in out]
    if not out:
        said.append(f"Chance could explain every gap, so the best may be {possible}.")
    elif kept == [leader]:
        said.append(f"Its lead over {listed(ruled_out)} is more than chance would explain.")
    else:
        said.append(f"The best may be {possible}. The tests rule out {listed(ruled_out)}.")
    if not brief:
        said += _margins(contest, kept, out)
    return [*said, *_unsteady(contest, kept, out)]


def _margins(contest: Contest, kept: list[int], out: list[int]) -> list[str]:
    """Between the first two that may be the best, and the test that puts the nearest other out."""
    tests = contest.tests
    rows = [tests.pairs.index((kept[0], kept[1]))] if len(kept) > 1 else []
    if out:
        rows.append(int(np.argmax((tests.loser == out[0]) & (tests.corrected_p_value < LEVEL))))
    margins = ", and ".join(_margin(contest, i) for i in rows if not np.isnan(tests.p_value[i]))
    if contest.method == "typical_month":
        return [f"In a typical {_block(contest.paths)}, {margins}."]
    test = "HAC" if contest.method == "hac" else "bootstrap"
    return [f"By Ledoit and Wolf's {test} test, {margins}."] if margins else []


def _margin(contest: Contest, row: int) -> str:
    tests = contest.tests
    (ahead, behind), logs = tests.pairs[row], [tests.low[row], tests.estimate[row], tests.high[row]]
    if tests.loser[row] == ahead:
        ahead, behind, logs = behind, ahead, [-each for each in reversed(logs)]
    most, lead, least = 1 - np.exp(np.minimum(logs, 1))
    if least > 0:
        span = f"{least:.1%} to {most:.1%}"
    else:
        worst = f"{abs(least):.1%} more" if least > -1 else "over twice as much"
        span = f"from {most:.1%} less to {worst}"
    less = "had {} less tracking error" if contest.paths.active else "was {} less volatile"
    return (
        f"{contest.labels[ahead]} {less.format(f'{lead:.1%}')} than {contest.labels[behind]} "
        f"(95% interval: {span})"
    )


def _unsteady(contest: Contest, kept: list[int], out: list[int]) -> list[str]:
    """Why a strategy stays in the set although a less volatile one is out."""
    if not out:
        return []
    behind = [i for i in kept if contest.ranking.index(i) > contest.ranking.index(out[0])]
    typical = metrics.mean(contest.losses)
    calmer = [
        i for i in behind if contest.method == "typical_month" and typical[i] < typical[out[0]]
    ]
    erratic = [i for i in behind if i not in calmer]
    reasons = [
        (calmer, f"did better in a typical {_block(contest.paths)}"),
        (erratic, "by a gap too uncertain to rule out"),
    ]
    return [
        f"{listed(contest.labels[i] for i in group)} trailed {contest.labels[out[0]]} over the "
        f"whole period, but {reason}."
        for group, reason in reasons
        if group
    ]


def _typical(contest: Contest) -> list[str]:
    typical, leader = metrics.mean(contest.losses), contest.ranking[0]
    calmest, block = contest.ranked(typical)[0], _block(contest.paths)
    lead = 1 - np.exp(typical[calmest] - typical[leader])
    if not round(lead, 3) > 0:
        return []
    return [
        f"The whole period and the typical {block} disagree: in a typical {block}, the "
        f"{_measure(contest.paths)} of {contest.labels[calmest]} was {lead:.1%} below that of "
        f"{contest.labels[leader]}."
    ]


def _horizon(contest: Contest) -> list[str]:
    names = contest.labels
    risk = {
        each.frequency: metrics.floored_log(contest.volatility_in(each))
        for each in contest.paths.horizons
        if len(each.dates) >= FEWEST_AT_A_HORIZON
    }
    leads: dict[int, list[str]] = {}
    for frequency, values in risk.items():
        leads.setdefault(contest.ranked(values)[0], []).append(frequency)
    changes = [f"{names[i]} leads on {listed(own)} returns" for i, own in leads.items()]
    if len(changes) < 2:
        changes = [
            f"{names[a]} is ahead of {names[b]} on {one} returns, and behind on {other} ones"
            for one, other in permutations(risk, 2)
            for a, b in contest.tests.pairs
            if min(risk[one][b] - risk[one][a], risk[other][a] - risk[other][b]) > CLEAR_LEAD
        ][:1]
    return [f"The ranking changes with the horizon: {'; '.join(changes)}."] if changes else []


def _across_draws(contest: Contest) -> list[str]:
    paths, best = contest.paths, contest.ranking[0]
    if len(paths.draws) < 2 or len(paths.strategies) < 2:
        return []
    return [
        f"{contest.labels[best]} had the least risk in {share(wins(paths)[..., best].mean())} of "
        "the draws. They share one market history, so the tests compare stretches of time, not "
        "draws."
    ]


def _across_settings(strategies: Contest) -> list[str]:
    paths, best = strategies.paths, strategies.ranking[0]
    if len(paths.settings) < 2:
        return []
    contest, name = Contest.of_settings(paths, best), strategies.labels[best]
    if contest.tests.identical.all():
        return [f"The settings made no difference to {name}."]
    lowest, highest = (
        f"{contest.volatility[i]:.2%} ({paths.settings[i]})"
        for i in (contest.ranking[0], contest.ranking[-1])
    )
    out = listed((paths.settings[i] for i in np.flatnonzero(~contest.tests.in_best_set)), most=4)
    said = f"The {_measure(paths)} of {name} ranged from {lowest} to {highest}."
    if np.isnan(contest.tests.p_value).all():
        return [said]
    return [f"{said} The tests rule out {out}." if out else f"{said} Chance could explain that."]


def _sharpe(contest: Contest) -> list[str]:
    pairs = contest.table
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


def _ruin(contest: Contest) -> list[str]:
    runs = len(contest.select(contest.paths.books.values))
    return [
        f"{name} lost all its wealth{f' in {count} of {runs} runs' if runs > 1 else ''}, "
        "so it is not ranked."
        for name, count in zip(contest.labels, contest.ruins, strict=True)
        if count
    ]
