# MovieLens 100K (GroupLens Research), on its first split: a directory with u1.base and u1.test.
# snakemake --cores 8 --configfile workflow/studies/ml-100k.yaml --config data=DIRECTORY
protocol: ml-100k
filter:
  categories: []
  min_user_reviews: 0
  min_business_reviews: 0
split:
  kind: given
  train: u1.base
  test: u1.test
run: [global_mean, tuned_baseline, knn_tuned, svd, factor_machine, ensemble]
claims: false
sweeps:
  user_clusters: []
  business_clusters: []
  walk_steps: []
ranking:
  run: []
recommend:
  method: null
