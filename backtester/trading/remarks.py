"""What a manager reads before sending orders, in the terminal and on the page alike."""

from collections.abc import Iterator

import numpy as np

from backtester.analysis.words import counted, day
from backtester.engine.plan import Plan
from backtester.engine.schedule import is_due
from backtester.settings import some
from backtester.trading.account import Account
from backtester.trading.trade_list import TradeList

FAR_APART = 0.25
"""The log ratio of two prices of one share."""


def on_schedule(plan: Plan) -> Iterator[str]:
    """A sentence if the last date in the data is not one of the mandate's rebalances."""
    history, frequency = plan.history, plan.periods.frequency
    for backtest in plan.backtests:
        rule, rows = (
            plan.settings[backtest.strategy.setting].rebalance,
            [each.row for each in backtest.rebalances],
        )
        if backtest.strategy.entry.model and not is_due(rule, frequency, history, rows):
            last = f"The last was {day(history.dates[rows[-2]])}. " if len(rows) > 1 else ""
            cap = backtest.strategy.mandate.max_turnover is not None
            yield (
                f"Off schedule: the data end on {day(history.dates[-1])}, which is not one of the "
                f"mandate's rebalances. {last}These orders would be an extra one"
                f"{', and may use the whole of max_turnover again' if cap else ''}."
            )
            return


def on_account(account: Account) -> Iterator[str]:
    holdings, positions = account.holdings, counted(int((account.weights != 0).sum()), "position")
    if np.isnan(account.wealth):
        yield f"The fund has {positions} and {account.cash:z.2%} in cash. --value gives shares."
        return
    currency = f" {min(holdings.currencies)}" if len(holdings.currencies) == 1 else ""
    parts = [f"{name} {amount:,.2f}" for name, amount in holdings.cash.items() if amount]
    cash = (
        f"{account.cash * account.wealth:z,.2f} in cash" if len(holdings.cash) else "no row of cash"
    )
    is_plain = holdings.in_weights or not parts or (len(parts) == 1 and "cash" in parts[0].lower())
    yield (
        f"The fund is worth {account.wealth:,.2f}{currency}: {positions} and {cash}"
        f"{'' if is_plain else f' ({some(parts)})'}."
    )
    if len(apart := account.broker_over_data[np.abs(np.log(account.broker_over_data)) > FAR_APART]):
        ratios = some(f"{ticker} ({ratio:.2f} times)" for ticker, ratio in apart.items())
        yield f"The broker's price is far from the data's for {ratios}. Check for a split."
    uncounted = holdings.positions.index[holdings.positions["shares"].isna()]
    if len(uncounted := uncounted.intersection(account.shares.dropna().index)):
        yield f"The shares held are estimated from value and price for {some(uncounted)}."
    unvalued = holdings.positions.index[holdings.positions["value"].isna()]
    if 0 < len(unvalued) < len(holdings.positions) and not holdings.in_weights:
        yield f"Valued at the data's last price, since the holdings give none: {some(unvalued)}."


def on_orders(account: Account, trades: TradeList) -> Iterator[str]:
    orders, wealth = trades.orders, account.wealth
    if not np.isnan(wealth):
        bought, sold = (
            orders["order"].clip(**{side: 0}).abs().sum() for side in ("lower", "upper")
        )
        cash = account.cash + sold - bought - trades.cost
        yield (
            f"{counted(len(orders), 'order')}: purchases {bought * wealth:,.2f}, sales "
            f"{sold * wealth:,.2f}, costs {trades.cost * wealth:,.2f}. Cash goes from "
            f"{account.cash * wealth:z,.2f} ({account.cash:z.2%}) to {cash * wealth:z,.2f} "
            f"({cash / (1 - trades.cost):z.2%})."
        )
    yield (
        f"The forecast volatility goes from {trades.volatility_before:.1%} to "
        f"{trades.volatility_after:.1%} a year, with a turnover of {trades.turnover:.1%}."
    )
    yield f"Breaches today: {'; '.join(trades.breaches_before) or 'none'}."
    yield f"Breaches after these orders: {'; '.join(trades.breaches_after) or 'none'}."
    if trades.cap_raised:
        yield "The other limits need more than max_turnover, so that is exceeded."
    gaps = (trades.table["after"] - trades.table["target"]).abs()
    if gaps.sum() > 0.02:
        yield (
            f"Whole shares, cash and the least order leave the fund {gaps.sum():.1%} from its "
            f"target, most of all in {gaps.idxmax()}."
        )
    table = trades.table[(trades.table["held"] != 0) | (trades.table["order"] != 0)]
    cases = {"Kept": table["order"] == 0, "Traded": table["target"] != 0, "Sold": table["held"] > 0}
    actions = np.select(list(cases.values()), list(cases), "Bought back")
    for (action, note), assets in table.groupby([actions, "note"]):
        if note:
            yield f"{action} ({note}): {some(assets.index)}."
    if not np.isnan(wealth):
        for reason, assets in orders[orders["shares"].isna()].groupby(account.why_no_price):
            yield f"No count of shares, since {reason}: {some(assets.index)}."
