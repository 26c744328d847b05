# examples/paper.yaml
study: paper
split: {kind: rolling, folds: 3, window_days: 120}
tuning: {trials: 10}
rankers:
  shared_customers:
    model: examples/shared_customers.py:SharedCustomers
    tune:
      damping: {low: 0, high: 1}
      power: {low: 0.5, high: 8, log: true}
  undamped: {extends: shared_customers, damping: 0}
  linear: {extends: shared_customers, power: 1}
ranking:
  run: [shared_customers, undamped, linear, popularity, rp3beta, item_knn]
  reference: shared_customers
  metrics: [novelty]
sweeps:
  damping: {ranker: shared_customers, grid: {damping: [0, 0.25, 0.5, 0.75, 1]}}
  # The rest disables the default study's sweeps, rating methods, claims and recommender.
  user_clusters: []
  business_clusters: []
  walk_steps: []
run: []
claims: false
recommend: {method: null}
