# The table of Boudt's talk of 2018. Run it with: backtester simulate simulate_boudt.yaml
name: MRCD and OGK under contamination
distributions:
  Clean: {correlation: random}
  20% outliers: {correlation: random, outliers: {share: 0.2, distance: 50}}
  40% outliers: {correlation: random, outliers: {share: 0.4, distance: 50}}
sizes:
  - {rows: [800, 200], assets: 100}
  - {rows: 200, assets: 400}
estimators:
  MRCD, h = 0.5n: {estimator: mrcd, subset: 0.5, max_condition: 1000}
  MRCD, h = 0.75n: {estimator: mrcd, subset: 0.75, max_condition: 1000}
  MRCD, h = n: {estimator: mrcd, subset: 1, max_condition: 1000}
  OGK: {estimator: ogk}
error: mse
replications: 20
seed: 0
