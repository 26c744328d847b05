# The standard top-N benchmark on Yelp's data, in LightGCN's split: a directory with train.txt and test.txt.
# snakemake --cores 8 --configfile workflow/studies/yelp2018.yaml --config data=DIRECTORY
protocol: yelp2018
filter:
  categories: []
  min_user_reviews: 0
  min_business_reviews: 0
split:
  kind: given
run: [] # implicit feedback: no ratings to predict
claims: false
sweeps:
  user_clusters: []
  business_clusters: []
  walk_steps: []
ranking:
  run: [popularity, spreading, rp3beta, als, item_knn, ease, gf_cf, bspm, stacked]
  top: 20
  cutoffs: [10, 20]
rankers: # the baselines with their published hyperparameters; `stacked` is the default study's, unchanged
  item_knn: {tune: null, neighbours: 150, similarity: pearson, normalise: true}
  ease: {tune: null, penalty: 300, rank: 256}
  gf_cf:
    family: Single models
    description: >-
      A walk from the user's businesses through their other raters, plus the broadest patterns in who goes where.
    model: graph_filter
    rank: 256
  bspm:
    family: Single models
    description: >-
      Like GF-CF, but then sharpened by subtracting a longer walk.
    model: graph_filter
    rank: 384
    walk: [1, -0.6]
    low_rank: [0.15, -0.18]
recommend:
  method: null
