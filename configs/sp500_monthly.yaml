# yaml-language-server: $schema=study.schema.json
# The study of Boudt, Rousseeuw, Vanduffel and Verdonck, on the bundled sample.
name: S&P 500, monthly minimum variance
data:
  sample: sp500
  end: 2012-08-31
window:
  frequency: monthly
  length: 36
  validation: 12
rebalance: monthly
portfolio:
  min_weight: 0
  max_weight: 0.05
strategies:
  1/N: {estimator: equal_weight}
  Sample: {estimator: sample}
  Ledoit-Wolf: {estimator: ledoit_wolf}
  MRCD: {estimator: mrcd, subset: 0.75}
  Tyler: {estimator: tyler, tune: {alpha: auto}}
  Cauchy: {estimator: cauchy, tune: {alpha: auto}}
