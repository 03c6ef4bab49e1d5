# yaml-language-server: $schema=study.schema.json
# The study of Sun, Babu and Palomar, on 40 stocks of the bundled sample.
name: S&P 500, 40 stocks, weekly minimum variance
data:
  sample: sp500
  end: 2012-09-07
universe:
  # Drawn at random from the stocks quoted throughout. To repeat the study on many such sets,
  # replace this with  draws: {count: 20, size: 40}
  tickers: [
    AA, ACE, ADM, AES, AGN, AON, APOL, ATI, CAT, CCI, CVX, DHI, DOW, DVN, GD, HIG, IR, ITT,
    IVZ, KMX, LIFE, LLL, LLTC, MAT, MDP, MOLX, MS, NI, PAYX, PFE, PX, RDC, ROST, RSG, STI,
    SWY, SYY, TRV, UPS, X
  ]
window:
  frequency: weekly
  length: 100
  validation: 24
  returns: log
rebalance: 12
portfolio:
  min_weight: null   # only the budget constraint
strategies:
  1/N: {estimator: equal_weight}
  Sample: {estimator: sample}
  Ledoit-Wolf: {estimator: ledoit_wolf}
  MRCD: {estimator: mrcd}
  Tyler: {estimator: tyler, tune: {alpha: auto}}
  Cauchy: {estimator: cauchy, tune: {alpha: auto}}
