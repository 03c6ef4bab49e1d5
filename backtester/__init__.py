"""Compare covariance estimators by the out-of-sample risk of their portfolios."""
