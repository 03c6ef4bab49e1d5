# This cannot run the study again until it is completed:
# The prices came from a DataFrame. Pass it again as prices=, or set data.prices.
folder: "."
name: "Minimum-variance study"
data:
  delisting_return: 0.0
  exclude_tickers: []
  exclude_dates: []
universe:
  skip_pinned: false
  draws:
    count: 2
    size: 6
    seed: 0
window:
  frequency: weekly
  length: 40
  validation: 10
  returns: simple
rebalance: quarterly
execution_lag: 1
portfolio:
  objective: variance
  min_weight: 0.0
  max_weight: 0.4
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
strategies:
  "=SUM(A1)":
    estimator: equal_weight
  "001":
    estimator: tyler
    target: identity
    centre: spatial_median
    form: kl
    tune:
      strength:
      - 0.2
      - 0.6
    tuning: split
sweep: {}
