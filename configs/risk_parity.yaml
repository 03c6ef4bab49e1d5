# yaml-language-server: $schema=study.schema.json
# Four estimators under risk parity at 10% volatility, beside a fixed mix. For funds, set data to
# their prices, drop the universe, and write  60/40: {weights: {SPY: 0.6, TLT: 0.4}}
name: Risk parity at 10% volatility
data: {sample: sp500, end: 2012-08-31}
universe:
  tickers: [AAPL, CAT, DUK, JNJ, JPM, KO, NEM, XOM]
window: {frequency: daily, length: 252}
portfolio:
  objective: risk_parity
  target_volatility: 0.10
  max_leverage: 2
costs: {trade_bps: 5, borrow_bps: 50}
strategies:
  Sample: sample
  Ledoit-Wolf: ledoit_wolf
  EWMA: ewma
  DCC-NL: dcc_nl
  60/40: {weights: {JNJ: 0.2, JPM: 0.2, XOM: 0.2, cash: 0.4}}
