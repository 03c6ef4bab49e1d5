"""The demo's Ledoit-Wolf strategy in skfolio, as a process that imports nothing more."""

from joblib import Parallel, delayed

import backtester

CAP = 0.05


def skfolio_model():
    from skfolio.moments import LedoitWolf
    from skfolio.optimization import MeanRisk
    from skfolio.prior import EmpiricalPrior

    prior = EmpiricalPrior(covariance_estimator=LedoitWolf())
    return MeanRisk(prior_estimator=prior, max_weights=CAP)


def skfolio_on_all_cores():
    """The demo's 114 windows, each with the stocks that have all 36 returns."""
    daily = backtester.read_returns(sample="sp500", start="2000-02-29", end="2012-07")
    monthly = (1 + daily).resample("ME").prod(min_count=1) - 1
    windows = [monthly[end - 36 : end].dropna(axis=1) for end in range(36, len(monthly) + 1)]
    assert len(windows) == 114
    Parallel(n_jobs=-1)(delayed(skfolio_model().fit)(window) for window in windows)


if __name__ == "__main__":
    skfolio_on_all_cores()
