# yaml-language-server: $schema=study.schema.json
# Which estimator gives the least risky portfolio? Allow short sales with
# --set portfolio.min_weight=null --set portfolio.max_weight=null
name: S&P 500, estimators compared on daily returns
data:
  sample: sp500
  end: 2012-08-31
window:
  frequency: daily
  length: 252
rebalance: monthly
portfolio:
  min_weight: 0
  max_weight: 0.05
strategies:
  Ensemble: {estimator: ensemble}
  Composite: {estimator: composite}
  DCC-NL: {estimator: dcc_nl}
  R-C-NL: {estimator: rcnl}
  QIS: {estimator: qis}
  Single index: {estimator: ledoit_wolf, target: single_index}
  Constant correlation: {estimator: ledoit_wolf, target: constant_correlation}
  Ledoit-Wolf: {estimator: ledoit_wolf}
