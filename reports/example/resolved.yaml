# This runs the study again: backtester run resolved.yaml
folder: "."
name: "S&P 500, monthly minimum variance"
data:
  sample: sp500
  end: "2012-08-31"
  delisting_return: 0.0
  exclude_tickers: []
  exclude_dates: []
universe:
  skip_pinned: false
window:
  frequency: monthly
  length: 36
  validation: 12
  returns: simple
rebalance: monthly
execution_lag: 0
portfolio:
  objective: variance
  risk_budgets: {}
  signal: null
  min_return: null
  budget: 1.0
  target_volatility: null
  min_weight: 0.0
  max_weight: 0.05
  bounds: {}
  groups: null
  max_leverage: null
  max_turnover: null
  cost_aversion: 0.0
  max_tracking_error: null
  max_active_weight: null
  max_benchmark_multiple: null
  min_position: null
  max_assets: null
  presolve: true
  constraints: []
costs:
  trade_bps: 0.0
  borrow_bps: 0.0
evaluation:
  periods: {}
  test: typical_month
  table:
    columns: null
    across: null
    bold: false
    best_set: true
strategies:
  "1/N":
    estimator: equal_weight
  Sample:
    estimator: sample
  "Ledoit-Wolf":
    estimator: ledoit_wolf
    target: identity
  MRCD:
    estimator: mrcd
    subset: 0.75
    max_condition: 50.0
    target: identity
    exchange: true
  Tyler:
    estimator: tyler
    target: identity
    centre: spatial_median
    form: kl
    tune:
      alpha: auto
    tuning: split
  Cauchy:
    estimator: cauchy
    target: identity
    target_mean: 0.0
    tune:
      alpha: auto
    tuning: split
sweep: {}
