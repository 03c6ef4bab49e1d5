"""Records made from given returns, without running the engine."""

from dataclasses import replace

import numpy as np
import pandas as pd

from backtester.config.evaluation import Evaluation
from backtester.engine.record import ObjectiveMetadata, Record, RunMetadata, StrategyMetadata

CALENDAR = {"monthly": ("ME", 12), "weekly": ("W-FRI", 52), "daily": ("B", 252)}
SHARPE = ObjectiveMetadata(name="sharpe", title="Maximum Sharpe", loss="sharpe")
PARITY = ObjectiveMetadata(name="parity", title="Risk parity", loss="gap", loss_label="risk gap")


def record_of(
    returns, frequency="monthly", settings=None, reference=None, closes=None, window=None, **tables
):
    """``returns`` maps labels to arrays: dates, draws by dates, or settings by draws by dates.

    ``closes`` are the first rebalance and those dates. With a ``window``, a length and a frequency,
    the strategies rebalance monthly. Without, they buy once.
    """
    arrays = {label: np.asarray(values, dtype=float) for label, values in returns.items()}
    shape = next(iter(arrays.values())).shape
    step, per_year = CALENDAR[frequency]
    if closes is None:
        closes = pd.date_range("2004-12-31", periods=shape[-1] + 1, freq=step)
    closes = pd.DatetimeIndex(closes, name="date")
    window_length, window_frequency = window or (per_year, frequency)
    levels = {"setting": list(settings)} if settings else {}
    if len(shape) > 1 + bool(settings):
        levels["draw"] = range(shape[-2])

    def index(**last):
        return pd.MultiIndex.from_product(
            [*levels.values(), *last.values()], names=[*levels, *last]
        )

    def empty(*columns):
        return pd.DataFrame(columns=[*levels, *columns])

    month_ends = closes[:-1][(closes.month[:-1] != closes.month[1:]) | (closes[:-1] == closes[0])]
    rebalances = index(date=month_ends if window else closes[:1], strategy=list(arrays)).to_frame(
        index=False
    )
    bought = (rebalances["date"] == closes[0]).astype(float)
    defaults = {
        "rebalances": rebalances.assign(
            assets=1, turnover=bought, cost=0.0, predicted_volatility=np.nan, singular=False
        ),
        "weights": rebalances.assign(asset="A", weight=1.0),
        "validation": empty("date", "strategy", "variance", "chosen", "skipped"),
        "row_weights": empty("strategy", "period", "windows", "weight"),
        "events": empty("date", "strategy", "asset", "kind", "detail"),
        "scores": empty("date", "strategy", "bias", "qlike", "scale_free"),
        "losses": empty("date", "strategy", "loss"),
        "flagged": empty("date", "strategy", "asset", "kind", "weight", "contribution"),
        "exposures": empty("date", "strategy", "limit", "value", "low", "high"),
        "audit": pd.DataFrame(columns=["ticker", "date", "kind", "detail"]),
    }
    metadata = RunMetadata(
        name="A study",
        config={"name": "A study"},
        strategies={
            label: StrategyMetadata(
                description="A method.",
                source="",
                window_frequency=window_frequency,
                window_length=window_length,
            )
            for label in arrays
        },
        settings=settings or {},
        frequency=frequency,
        periods_per_year=per_year,
        books_frequency=frequency,
        books_per_year=per_year,
        evaluation=Evaluation(frequency=frequency),
        first_rebalance=closes[0].date(),
        benchmark_name="Index" if reference and "benchmark" in reference else None,
        data_source="made up",
        data_hash="0" * 64,
        data_limits=[],
        notices=[],
        versions={"backtester": "0"},
    )
    books = pd.DataFrame(
        {label: values.ravel() for label, values in arrays.items()},
        index=index(date=closes[1:]) if levels else closes[1:],
    )
    known = pd.DataFrame(reference, index=closes[1:])
    return Record(
        metadata=metadata,
        returns=books,
        books=books,
        reference=known,
        books_reference=known,
        **defaults | tables,
    )


def rebalanced(returns, frequency="monthly", window=(12, "monthly"), **options):
    return record_of(returns, frequency, window=window, **options)


def with_metadata(record, **metadata):
    return replace(record, metadata=record.metadata.model_copy(update=metadata))


def judged(record, **evaluation):
    return with_metadata(
        record, evaluation=record.metadata.evaluation.model_copy(update=evaluation)
    )


def market_returns(scales, shape=(120,), noise=0.1, seed=0):
    """Strategies that hold one market in the given amounts, each with some noise of its own."""
    rng = np.random.default_rng(seed)
    market = rng.standard_normal(shape[-1])
    return {
        label: 0.005 + 0.03 * scale * (market + noise * rng.standard_normal(shape))
        for label, scale in scales.items()
    }


def under_parity(record, losses):
    """``losses`` maps labels to a loss that needs the assets' returns, one for each half-year."""
    table = pd.DataFrame(losses, record.books.index[5::6]).rename_axis(columns="strategy")
    record = replace(record, losses=table.stack().rename("loss").reset_index())
    return with_metadata(record, objective=PARITY)
