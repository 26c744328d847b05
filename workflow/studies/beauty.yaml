# The standard next-item benchmark: Amazon Beauty as S3-Rec prepared it, one line of items per user, in time order.
# snakemake --cores 8 --configfile workflow/studies/beauty.yaml --config data=Beauty.txt
protocol: beauty
line_per_user: true
order: file
filter:
  categories: []
  min_user_reviews: 0
  min_business_reviews: 0
split:
  kind: last
run: [] # implicit feedback: no ratings to predict
claims: false
sweeps:
  user_clusters: []
  business_clusters: []
  walk_steps: []
ranking:
  run: [popularity, bpr, rp3beta, markov, sequence_embedding, stacked] # `stacked` is the default study's, unchanged
  top: 10
  cutoffs: [5, 10, 20]
  max_users: null
  refit: false # like the published models; true also fits on each user's validation item
rankers:
  sequence_embedding:
    family: Single models
    description: >-
      Learns a few numbers for each business, and a small neural network that predicts a user's next business from
      their latest ones.
    model: sequence_embedding
recommend:
  method: null
