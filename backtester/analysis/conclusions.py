"""The verdict: what the numbers allow one to say, in a few plain sentences."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from backtester.analysis import flagged
from backtester.analysis.inference.best_set import ranked
from backtester.analysis.inference.pairwise import Contest
from backtester.analysis.inference.pooled import pooled_contests
from backtester.analysis.inference.typical import TrackRecords
from backtester.analysis.labels import short_labels, swept_keys
from backtester.analysis.report_data import ReportData
from backtester.analysis.returns import ReturnPanel
from backtester.analysis.words import counted, listed, share
from backtester.engine.record import RISKS, Record

FEWEST_AT_A_HORIZON = 12
OFTEN = 0.25
"""A share of the rebalances that the verdict should mention."""
UNTESTED = "The returns are too few, or too steady, to test whether that is luck."


def verdict(record: Record) -> list[str]:
    """Which strategy had the least loss, by how much, and which others may yet be the best."""
    return verdict_of(ReportData(record))


def verdict_of(data: ReportData) -> list[str]:
    first, *others = data.contests.values()
    found = _sweep([first, *others]) if others else [*_findings(first), *_horizon(first)]
    found += _departures(data)
    return [*found, *_ruin([first, *others]), *flagged.sentences(first.returns)]


def _departures(data: ReportData) -> list[str]:
    """Where the portfolios that were compared are often not those that the study asked for."""
    fits, events = data.record.rebalances, data.record.events
    fallbacks = events["strategy"][events["kind"] == "objective_fallback"].value_counts()
    rates = fallbacks / fits["strategy"].value_counts()
    said = []
    if len(often := rates[rates > OFTEN]):
        said.append(
            f"{listed(often.index, 4)} had no best portfolio at up to {share(often.max())} of the "
            "rebalances, and then held the stand-in that events.csv names."
        )
    scaled = fits.reindex(columns=["forecast_volatility", "target_volatility"]).astype(float)
    is_low = scaled["forecast_volatility"] < 0.9 * scaled["target_volatility"]
    rates = is_low.groupby(fits["strategy"], sort=False, observed=True).mean()
    if len(often := rates[rates > OFTEN]):
        said.append(
            f"The limits kept {listed(often.index, 4)} well below target_volatility at up to "
            f"{share(often.max())} of the rebalances. Reaching it takes a higher max_leverage."
        )
    return said


def pooled_verdict(runs: Mapping[str, ReportData]) -> list[str]:
    """A paragraph for each group of runs with the same loss, and the headline of any other run."""
    said, pools = [], pooled_contests(runs)
    for title, pool in pools.items():
        each = {name: Contest(pool.labels, {name: run}) for name, run in pool.runs.items()}
        leads = _wins_by_leader(each)
        split = [f"Run by run, {_who_led(leads, 'in {}')}."] * (len(leads) > 1)
        opening = f"By {title}, over {listed(pool.runs)} together:"
        if any(len(run.returns.strategies) > len(pool.labels) for run in pool.runs.values()):
            opening += f" Only {listed(pool.labels)} are in every run, so only they are pooled."
        said.append(" ".join([opening, *_findings(pool), *split, *_ruin([pool])]))
    alone = [name for name in runs if not any(name in pool.runs for pool in pools.values())]
    return said + [
        f"No other run has the loss, settings and strategies of {name}, so it is not pooled. "
        + verdict_of(runs[name])[0]
        for name in alone
    ]


def leaders(data: ReportData) -> pd.DataFrame:
    """For each leader of a sweep: its settings, and the rivals in any of their best sets."""
    each = dict(zip(short_labels(data.metadata), data.contests.values(), strict=False))
    rows, names = [], np.array(data.returns.strategies)
    by_key = [np.array(short_labels(data.metadata, [key])) for key in swept_keys(data.metadata)]
    for leader, settings in _wins_by_leader(each).items():
        kept = np.any([each[label].in_best_set for label in settings], axis=0)
        rivals = names[kept & ~np.isin(names, leader)]
        led = np.isin(list(each), settings)
        decisive = (labels[led] for labels in by_key if set(labels[led]).isdisjoint(labels[~led]))
        where = "All" if led.all() else "; ".join(dict.fromkeys(next(decisive, settings)))
        rows.append([listed(leader), where, len(settings), ", ".join(rivals)])
    return pd.DataFrame(rows, columns=["leader", "settings", "count", "rivals"])


def _twins(contest: Contest) -> list[int]:
    """The candidates whose returns are the leader's."""
    tests = contest.tests
    return tests.second[tests.identical & (tests.first == contest.ranking[0])].tolist()


def _wins_by_leader(each: Mapping[str, Contest]) -> dict[tuple[str, ...], list[str]]:
    """By leader, or by several that are identical, the labels of the contests that it leads."""
    places = defaultdict(list)
    for label, contest in each.items():
        if contest.ranking:
            tied = sorted([contest.ranking[0], *_twins(contest)])
            places[tuple(contest.labels[i] for i in tied)].append(label)
    return places


def _who_led(places: Mapping[tuple[str, ...], list[str]], where: str) -> str:
    return "; ".join(
        f"{listed(who)} led {where.format(listed(own))}" for who, own in places.items()
    )


def _loss_text(contest: Contest, candidate: int) -> str:
    loss = contest.loss[candidate]
    if contest.is_sharpe:
        return f"{-loss:z.2f}"
    return f"{loss:.2%}" if contest.returns.loss_name in RISKS else f"{loss:#.3g}"


def _superlative(contest: Contest) -> str:
    return f"the {'highest' if contest.is_sharpe else 'least'} {contest.returns.loss_label}"


def _sweep(each: list[Contest]) -> list[str]:
    """No portfolio earned a mean over settings, so this only counts what each setting found."""
    first, places = each[0], _wins_by_leader({str(i): contest for i, contest in enumerate(each)})
    if not places:
        return _findings(first)
    names = np.array(first.labels)
    counts = sorted(((who, len(own)) for who, own in places.items()), key=lambda item: -item[1])
    said, whole = [], f"of {len(each)} settings"
    if alone := [(who[0], count) for who, count in counts if len(who) == 1]:
        (leader, led), *others = alone
        leads = [f"{leader} had {_superlative(first)} in {led} {whole}"]
        said.append(f"{listed([*leads, *(f'{name} in {count}' for name, count in others)])}.")
    said += [
        f"{listed(who)} were identical, and tied for {_superlative(first)}, in {count} {whole}."
        for who, count in counts
        if len(who) > 1
    ]
    kept = np.array([contest.in_best_set for contest in each])
    tested = np.array([np.isin(range(len(names)), contest.ranking) for contest in each])
    if not any(contest.tests.is_tested.any() for contest in each):
        said += [UNTESTED] * any(not contest.tests.identical.all() for contest in each)
    elif always := listed(names[kept.all(axis=0)], joined_by="or"):
        said.append(f"The tests never rule out {always}.")
    if never := _ruled_out(each, np.flatnonzero((tested & ~kept).all(axis=0))):
        said.append(f"In every setting, the tests rule out {never}.")
    if steady := [i for i, name in enumerate(names) if all(name in who for who in places)]:
        said += _across_settings(first.returns, steady[0])
    return said if len(names) > 1 else said[-1:]


def _across_settings(returns: ReturnPanel, strategy: int) -> list[str]:
    """One strategy's settings, compared with one another."""
    settings, name = short_labels(returns.metadata), returns.strategies[strategy]
    contest = Contest(settings, {"": TrackRecords(returns, range(len(settings)), strategy)})
    if len(contest.ranking) == len(settings) and contest.tests.identical.all():
        return [f"The settings made no difference to {name}."]
    best, worst = (
        f"{_loss_text(contest, i)} ({settings[i]})"
        for i in (contest.ranking[0], contest.ranking[-1])
    )
    out = listed((settings[i] for i in contest.ranking if not contest.in_best_set[i]), most=4)
    said = f"The {returns.loss_label} of {name} ranged from {best} to {worst}."
    return [said + (out and f" Beyond chance, it did worse with {out}.")]


def _findings(contest: Contest) -> list[str]:
    if contest.ruins.all():
        return ["No strategy survived, so none can be called the best."]
    if not contest.ranking:
        what = "risk" if contest.returns.loss_name in RISKS else f"the {contest.returns.loss_label}"
        return [f"The returns are too few to measure {what}."]
    return [_headline(contest), *_best_set(contest)]


def _headline(contest: Contest) -> str:
    returns, leader = contest.returns, contest.ranking[0]
    is_risk, label = returns.loss_name in RISKS, returns.loss_label
    name, figure = contest.labels[leader], _loss_text(contest, leader) + " a year" * is_risk
    if len(contest.runs) > 1:
        figure += f", as the {'geometric ' * (not contest.is_sharpe)}mean of the runs"
    elif len(returns.draws) > 1:
        figure += f", on average over {len(returns.draws):,} draws"
    if len(contest.ranking) == 1:
        return f"The {label} of {name} was {figure}, with no other strategy to compare it with."
    if is_risk:
        return f"{name} had the least risk: a {label} of {figure}."
    return f"{name} had {_superlative(contest)}: {figure}."


def _best_set(contest: Contest) -> list[str]:
    tests, names, twins = contest.tests, contest.labels, _twins(contest)
    said = [f"There is no difference between it and {listed(names[i] for i in twins)}."]
    said *= bool(twins)
    if len(twins) == len(contest.ranking) - 1:
        return said
    if np.isnan(tests.p_value[~tests.identical]).all():
        return [*said, UNTESTED]
    kept = [i for i in contest.ranking if tests.in_best_set[i]]
    out = [i for i in contest.ranking if not tests.in_best_set[i]]
    possible = listed((names[i] for i in kept), joined_by="or")
    ruled_out = f"The tests rule out {_ruled_out([contest], out) or 'none of them'}."
    said += [f"The best may be {possible}."] * (len(kept) > 1) + [ruled_out]
    if behind := listed(names[i] for i in kept if out and contest.loss[i] > contest.loss[out[0]]):
        said.append(f"{behind} trailed {names[out[0]]}, but not steadily enough to be ruled out.")
    return [*said, *_margin(contest, twins)]


def _ruled_out(each: list[Contest], candidates: Iterable[int]) -> str:
    """Their names, each with the rival that beat it wherever the leader did not."""

    def name(candidate: int) -> str:
        winners = [(contest.tests.beaten_by(candidate)[0], contest.ranking[0]) for contest in each]
        others = [labels[winner] for winner, leader in winners if winner != leader]
        where = f" in {counted(len(others), 'setting')}" * (len(each) > 1)
        cause = f" (beaten{where} by {listed(dict.fromkeys(others))}, not by the leader)"
        return labels[candidate] + cause * bool(others)

    labels = each[0].labels
    return listed(map(name, candidates))


def _margin(contest: Contest, twins: list[int]) -> list[str]:
    """The leader against the runner-up, and against ``evaluation.versus``."""
    tests, label, leader = contest.tests, contest.returns.loss_label, contest.ranking[0]
    known = (tests.first == leader) & ~np.isnan(tests.p_value) & ~np.isin(tests.second, twins)
    tested = np.flatnonzero(known).tolist()
    rows = [row for row in tested if row == tested[0] or tests.second[row] == contest.versus]
    if not rows:
        return []

    def gap(row: int) -> str:
        size, *ends = contest.as_shown(np.array([tests.estimate, tests.low, tests.high])[:, row])
        low, high = (f"{end:z.3f}" if end < 100 else "over 100" for end in sorted(ends))
        words = sentence.format(size=size, rival=contest.labels[tests.second[row]])
        if tests.estimate[row].round(3) > 0:
            high += "; the whole period disagrees, so this gap does not count"
        return f"{words} (95% interval: {low} to {high})"

    opening, verb = f"In a typical {contest.block}", "was"
    sentence = "{size:.3f} times that of {rival}"
    if contest.is_sharpe:
        opening, verb, sentence = "On average", "exceeded", "{rival}'s by {size:z.3f}"
    if contest.method != "typical_month":
        opening = f"By Ledoit and Wolf's {contest.method.replace('hac', 'HAC')} test"
    return [f"{opening}, the {label} of {contest.labels[leader]} {verb} {listed(map(gap, rows))}."]


def _horizon(contest: Contest) -> list[str]:
    places: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for each in contest.returns.horizons:
        ranking = ranked(each.loss[0].mean(axis=0), contest.ranking)
        if ranking and len(each.dates) >= FEWEST_AT_A_HORIZON:
            places[(contest.labels[ranking[0]],)].append(each.frequency)
    said = f"The leader changes with the horizon: {_who_led(places, 'on {} returns')}."
    return [said] * (len(places) > 1)


def _ruin(each: list[Contest]) -> list[str]:
    runs = sum(run.books.shape[1] for contest in each for run in contest.runs.values())
    counts = np.sum([contest.ruins for contest in each], axis=0)
    return [
        f"{name} lost all its wealth{f' in {count} of {runs} runs' if runs > 1 else ''}, "
        f"so it is not ranked{' in those settings' * (len(each) > 1)}."
        for name, count in zip(each[0].labels, counts, strict=True)
        if count
    ]
