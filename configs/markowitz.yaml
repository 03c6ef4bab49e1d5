# yaml-language-server: $schema=study.schema.json
# The Markowitz portfolio with a momentum signal of De Nard, Ledoit and Wolf (2021), on the bundled
# sample. They take the largest stocks. The sample has no market caps, so these are drawn at random.
name: Markowitz with momentum
data: {sample: sp500, end: 2012-08-31}
universe:
  draws: {count: 1, size: 100}
window: {frequency: daily, length: 1260}
rebalance: 21
portfolio:
  min_weight: null
  signal: momentum
  min_return: top_quintile
evaluation:
  versus: DCC-NL
  table: {columns: [mean_return, annual_volatility, sharpe], across: setting}
strategies:
  1/N: {estimator: equal_weight, portfolio: {min_return: null}}
  NL: qis
  DCC-NL: dcc_nl
  AFM-NL: {estimator: factor_model, residual: qis}
  AFM-DCC-NL: {estimator: factor_model, residual: dcc_nl}
sweep:
  universe.draws.size: [100, 400]
