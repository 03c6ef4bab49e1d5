# yaml-language-server: $schema=study.schema.json
# The S&P 500 as it stood on each date, with prices from Yahoo Finance.
# The first run downloads each member's history. Later runs are offline until --refresh.
name: S&P 500 since 2005, from Yahoo
data:
  yahoo: sp500
  start: 2005
  benchmark: SPY
  risk_free: ^IRX
universe:
  membership: sp500
window:
  frequency: weekly
  length: 104
rebalance: monthly
portfolio:
  max_weight: 0.05
costs:
  trade_bps: 10
strategies:
  1/N: {estimator: equal_weight}
  Sample: {estimator: sample}
  Ledoit-Wolf: {estimator: ledoit_wolf}
  Tyler: {estimator: tyler, tune: {alpha: auto}}
  Cauchy: {estimator: cauchy, tune: {alpha: auto}}
