# Sawant's protocol: every business, no thresholds, ten random 90/10 splits.
# snakemake --cores 8 --configfile workflow/studies/sawant-2013.yaml --config data=PATH
protocol: sawant-2013
filter:
  categories: []
  min_user_reviews: 0
  min_business_reviews: 0
split:
  kind: holdout
  folds: 10
  test_share: 0.1
run:
  - global_mean # not in the paper: a trivial baseline
  - tuned_baseline # not in the paper: every method is compared with it
  - naive_baseline
  - cosine
  - pearson
  - projection
  - multistep
  - clustered
  - hybrid
  - clustered_selected
  - multistep_selected
  - hybrid_selected
ranking:
  run: []
recommend:
  method: null
