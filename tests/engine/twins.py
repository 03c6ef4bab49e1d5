"""The backtest's rules for daily prices, weekly windows and monthly trades, one line at a time."""

import numpy as np
import pandas as pd


def weekly_window(past, length):
    columns = {}
    week = past.index.to_period("W-FRI")
    labels = past.index.to_series().groupby(week).max()[-length - 1 :]
    for asset in past:
        quotes, closes = past[asset].dropna(), []
        for label in labels:
            known = quotes[:label]
            fresh = len(known) and (label - known.index[-1]).days <= 21
            closes.append(known.iloc[-1] if fresh else np.nan)
        columns[asset] = np.diff(closes) / closes[:-1]
    return pd.DataFrame(columns)


def may_be_bought(past, window):
    for asset in past:
        quotes = past[asset].dropna()
        if (
            window[asset].notna().all()
            and (window[asset] != 0).mean() >= 0.5
            and (past.index[-1] - quotes.index[-1]).days <= 4
            and past[asset].ffill()[-11:].nunique() > 1
        ):
            yield asset


def backtest(prices, length, weigh, trade_cost):
    """Counts shares, and returns the weekly returns."""
    labels = prices.index.to_series().groupby(prices.index.to_period("W-FRI")).max()
    if labels.iloc[-1].day_of_week != 4:
        labels = labels[:-1]
    last_value = prices.ffill()
    shares, wealth = pd.Series(dtype=float), {}
    for count, (week, date) in enumerate(labels.items()):
        values = shares * last_value.loc[date, shares.index]
        if wealth:
            wealth[date] = values.sum()
        if count >= length and week.end_time.month != (week + 1).end_time.month:
            wealth.setdefault(date, 1.0)
            window = weekly_window(prices[:date], length)
            window = window[list(may_be_bought(prices[:date], window))]
            target = pd.Series(weigh(window.to_numpy()), window.columns)
            turnover = target.sub(values / wealth[date], fill_value=0).abs().sum()
            invested = wealth[date] * (1 - trade_cost * turnover)
            shares = invested * target / last_value.loc[date, target.index]
    return pd.Series(wealth).pct_change()[1:]
