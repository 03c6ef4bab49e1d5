"""The schedule, eligibility, tuning and accounting of a backtest."""
