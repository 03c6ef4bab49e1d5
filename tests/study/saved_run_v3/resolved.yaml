# This runs the study again: backtester run resolved.yaml
folder: "../.."
name: study
data:
  prices: "prices.csv"
  risk_free: "0.02"
  delisting_return: 0.0
  exclude_tickers: []
  exclude_dates: []
universe:
  skip_pinned: false
window:
  frequency: daily
  length: 40
  validation: 10
  returns: simple
rebalance: quarterly
execution_lag: 0
portfolio:
  objective: risk_parity
  risk_budgets: {}
  signal: null
  min_return: null
  budget: 1.0
  target_volatility: 0.08
  min_weight: 0.0
  max_weight: null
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
  constraints:
  - "mine:cap"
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
  Tyler:
    estimator: tyler
    target: identity
    centre: spatial_median
    form: kl
    tune:
      strength:
      - 0.2
      - 0.6
    tuning: split
  Fixed:
    weights:
      A: 0.5
      B: 0.3
    portfolio:
      constraints: []
sweep: {}
