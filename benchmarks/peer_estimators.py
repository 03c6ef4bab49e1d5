"""The covariance estimators of skfolio and PyPortfolioOpt, as strategies."""

import pandas as pd
from pypfopt.risk_models import CovarianceShrinkage
from skfolio.moments import DenoiseCovariance, EWCovariance


class PyPortfolioOpt:
    def __init__(self, target):
        self.target = target

    def fit(self, rows):
        shrinkage = CovarianceShrinkage(pd.DataFrame(rows), returns_data=True, frequency=1)
        self.covariance_ = shrinkage.ledoit_wolf(self.target).to_numpy()
        return self


PEERS = {
    # Ours equals scikit-learn's, which is the one that both packages call.
    "Ledoit-Wolf": "ledoit_wolf",
    "skfolio denoised": DenoiseCovariance(),
    "skfolio exponential": EWCovariance(half_life=60, min_observations=1),
    "PyPortfolioOpt single index": PyPortfolioOpt("single_factor"),
    "PyPortfolioOpt constant correlation": PyPortfolioOpt("constant_correlation"),
}
