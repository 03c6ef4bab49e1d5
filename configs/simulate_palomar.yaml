# The three experiments of Palomar's talk of 2014.
# Run it with: backtester simulate simulate_palomar.yaml
name: Robust shrinkage with 10 assets and few rows
distributions:
  Gaussian: {correlation: 0.8, mean: 0.1}
  Student-t, nu 5: {correlation: 0.8, mean: 0.1, nu: 5}
  10% contaminated: {correlation: 0.8, mean: 0.1, outliers: {share: 0.1, mean: 5}}
sizes:
  rows: [8, 10, 16, 20, 30, 40, 60, 80, 100]
  assets: 10
estimators:
  Sample: {estimator: sample}
  Ledoit-Wolf: {estimator: ledoit_wolf}
  Plain Tyler: {estimator: tyler, alpha: 0}
  Plain Cauchy: {estimator: cauchy, alpha: 0}
  # These two get the strength with the least true error, which no user could know: an oracle.
  Regularized Tyler: {estimator: tyler, tune: {alpha: auto}}
  Regularized Cauchy: {estimator: cauchy, tune: {alpha: auto}}
error: kl
replications: 200
seed: 0
