# Ha's protocol: restaurants, one pass of the thresholds, 10-fold cross-validation.
# snakemake --cores 8 --configfile workflow/studies/ha-2014.yaml --config data=PATH
protocol: ha-2014
filter:
  categories: [Restaurants]
  min_user_reviews: 15
  min_business_reviews: 20
  repeat: false
split:
  kind: kfold
  folds: 10
run:
  - global_mean # not in the paper: a trivial baseline
  - tuned_baseline # not in the paper: every method is compared with it
  - converged_baseline
  - knn
  - knn_printed
  - knn_cuisine
  - knn_cuisine_style
  - svd
sweeps:
  user_clusters: []
  business_clusters: []
  walk_steps: []
ranking:
  run: []
recommend:
  method: null
