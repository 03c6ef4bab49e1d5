"""The backtest's rules for daily prices, weekly windows and monthly trades, one line at a time."""

import pandas as pd


def last_moves(prices):
    """By date and asset, the date of the last change in price, or of the first quote."""
    moved = prices.notna() & (prices != prices.ffill().shift())
    return moved.apply(lambda column: prices.index.to_series().where(column)).ffill()


def days_still(prices):
    return last_moves(prices).apply(lambda column: (prices.index - column).dt.days)


def weekly_window(past, length):
    week = past.index.to_period("W-FRI")
    labels = past.index.to_series().groupby(week).max()[-length - 1 :]
    closes = past.ffill().where(days_still(past) <= 21).loc[labels]
    return (closes / closes.shift() - 1)[1:], labels.iloc[0]


def may_be_bought(past, window, base):
    still = days_still(past)
    for asset in past:
        quotes = past[asset][still[asset] < 21].dropna()
        if (
            window[asset].notna().all()
            and still[asset][base:].max() <= 21
            and (window[asset] != 0).mean() >= 0.5
            and (past.index[-1] - quotes.index[-1]).days <= 4
            and past[asset].ffill()[-11:].nunique() > 1
        ):
            yield asset


def decisions(prices, length, weigh):
    """By date, the target weights. Then the last date of each finished week."""
    labels = prices.index.to_series().groupby(prices.index.to_period("W-FRI")).max()
    if labels.iloc[-1].day_of_week != 4:
        labels = labels[:-1]
    targets = {}
    for week, date in list(labels.items())[length:-1]:
        if week.end_time.month != (week + 1).end_time.month:
            window, base = weekly_window(prices[:date], length)
            window = window[list(may_be_bought(prices[:date], window, base))]
            targets[date] = dict(zip(window, weigh(window.to_numpy()), strict=True))
    return targets, labels.tolist()


def count_shares(prices, targets, lag, trade_cost, delisting_return):
    """The daily returns of a book of shares and cash."""
    dates = list(prices.index)
    trades = {dates[dates.index(date) + lag]: target for date, target in targets.items()}
    shares, cash, orders, last, wealth = {}, 1.0, {}, {}, {}
    still = days_still(prices)
    for date, quotes in prices.where(still < 21).iterrows():
        quotes = quotes.dropna().to_dict()
        last |= quotes
        ended = set(still.columns[still.loc[date] > 21])
        for asset in ended & set(shares):
            cash += shares.pop(asset) * last[asset] * (1 + delisting_return)
        worth = cash + sum(count * last[asset] for asset, count in shares.items())
        if wealth or date in trades:
            wealth[date] = worth
        placed = dict.fromkeys(shares, 0) | trades[date] if date in trades else orders
        orders = {asset: weight for asset, weight in placed.items() if asset not in ended}
        paid = 0
        for asset in set(orders) & set(quotes):
            bought = orders.pop(asset) * worth - shares.get(asset, 0) * last[asset]
            shares[asset] = shares.get(asset, 0) + bought / last[asset]
            cash -= bought
            paid += trade_cost * abs(bought)
        left = 1 - paid / worth
        shares = {asset: count * left for asset, count in shares.items()}
        cash *= left
    return pd.Series(wealth).pct_change()[1:]
