"""Monte Carlo comparisons of estimators against a known covariance."""
