# The default study. docs/configuration.md explains every key.
# Override any of them with `--config key=value` or `--configfile FILE`.

data: demo # demo, yelp (the official download), a directory, an archive, a ratings file or a URL
accept_yelp_terms: false
checksum: null # the SHA-256 that the data file must have
columns: {user: null, business: null, stars: null, date: null, split: null, text: null} # nonstandard column names; false reads no such column
extra_columns: {ratings: [], businesses: []} # more columns to read for your own models
column_order: null # for a table without a header, such as [user, business, stars, date]
line_per_user: false # true: each line is a user, then that user's businesses
encoding: utf-8 # of CSV and other text tables
quotes: null # doubled, backslash or literal, if a table's quoting is ambiguous
date_format: null # such as '%d/%m/%Y', if the dates are ambiguous
order: null # file: each user's rows, or the businesses on their line, are in time order
unrated: null # the rating that means "not rated", such as 0; those rows are dropped
invalid_rows: error # drop: skip rows with a missing id, date or stars, and count them
scale: [1, 5]
cuisine_tree: null # your own copy of the tree
protocol: null # a label that the files in workflow/studies/ set
study: null # names the outputs; by default <name of data>[-<protocol>]
overwrite: false # true lets other data replace this study's results
seed: 0

filter:
  categories: [Restaurants] # [] keeps every business
  cities: [] # [] keeps every city
  states: [] # such as [AZ, NV]; [] keeps every state
  min_user_reviews: 15
  min_business_reviews: 20
  repeat: true # true: k-core filtering; false: one pass
  train_on: kept # all: also train on the ratings that the thresholds dropped

split:
  kind: kfold # kfold, holdout (repeated), temporal, rolling, last or given
  folds: 10 # kfold, holdout and rolling; the other kinds have one fold
  test_share: 0.1 # holdout and temporal
  window_days: null # rolling: the length of each test window
  dates: [] # rolling: the cutoff dates, in place of `folds`
  folds_per_job: null # null: one job per method; 1 suits a cluster
  train: null # given: the files, if their names are ambiguous
  validation: null
  test: null

run: all # or a list of method names
reference: null # the method that the others are compared with; null is the best baseline that runs
metrics: [] # your own rating metrics, each as FILE.py:FUNCTION; see docs/metrics.md
claims: true # false omits the two papers' claims

tuning:
  trials: null # the trials of every tuned entry in each fold; null searches each grid in full

methods: # `family` and `description` are for the report
  global_mean:
    family: Baselines
    description: >-
      Predicts the mean of all training ratings, whoever the user and whatever the business.
    model: means
    user: false
    business: false
  naive_baseline:
    family: Baselines
    description: >-
      Adds the user's mean rating to the business's, and subtracts the overall mean. This is Sawant's
      baseline.
    model: means
  converged_baseline:
    family: Baselines
    description: >-
      The overall mean, plus an offset for how generous the user is and one for how good the business is,
      fitted together. This is Ha's baseline.
    model: baseline
  tuned_baseline:
    family: Baselines
    description: >-
      The overall mean, plus an offset for how generous the user is and one for how good the business is. A
      penalty pulls offsets that rest on few ratings toward zero.
    model: baseline
    start: {user_penalty: 5, business_penalty: 5}
    search: separate
    validation_folds: 3
    tune:
      user_penalty: [0.5, 1, 2, 3, 5, 8, 12, 20, 32, 64]
      business_penalty: [0.5, 1, 2, 3, 5, 8, 12, 20, 32, 64]

  # Sawant 2013. Each also runs with `side: business`.
  cosine:
    family: Sawant's methods
    description: >-
      Starts from the user's mean, and moves toward what others thought of the business. Those who rated the
      same businesses highly count most (cosine similarity).
    model: neighbours
    similarity: cosine
  pearson:
    family: Sawant's methods
    description: >-
      Starts from the user's mean, and moves toward what others thought of the business. Those whose ratings
      rise and fall with the user's count most (Pearson correlation).
    model: neighbours
    similarity: pearson
  projection:
    family: Sawant's methods
    description: >-
      Starts from the user's mean, and moves toward what others thought of the business. Each counts by the
      chance that a random walk from user to rated business to user ends at them.
    model: walk
    steps: 2
  multistep:
    family: Sawant's methods
    description: >-
      Starts from the user's mean, and moves toward the ratings of those whom random walks between users and
      their rated businesses reach. Longer walks count less.
    model: walk
    steps: 12
    decay: 0.5
  clustered:
    family: Sawant's methods
    description: >-
      Merges similar users into clusters, and similar businesses too. It then predicts from the clusters that
      a two-step random walk along ratings reaches.
    model: cluster_walk
    user_clusters: 375
    business_clusters: 125
  hybrid:
    family: Sawant's methods
    description: >-
      Merges similar users into clusters, and similar businesses too. It then predicts from the clusters that
      random walks of several lengths reach. This is Sawant's best method.
    model: cluster_walk
    user_clusters: 375
    business_clusters: 125
    steps: 6
    decay: 0.5

  # The same, with hyperparameters selected on the validation set from the sweeps' values.
  multistep_selected:
    family: Sawant's methods
    description: >-
      Corrects the user's mean by the ratings of those whom random walks along ratings reach. The longest walk
      is tuned, in place of the paper's length.
    model: walk
    tune: {steps: walk_steps}
  clustered_selected:
    family: Sawant's methods
    description: >-
      Predicts from a two-step random walk between clusters of similar users and of similar businesses. The
      numbers of clusters are tuned, in place of the paper's.
    model: cluster_walk
    search: separate
    tune: {user_clusters: user_clusters, business_clusters: business_clusters}
  hybrid_selected:
    family: Sawant's methods
    description: >-
      Predicts from random walks of several lengths between clusters of similar users and of similar
      businesses. The numbers of clusters and the longest walk are tuned.
    model: cluster_walk
    search: separate
    tune:
      - {user_clusters: user_clusters, business_clusters: business_clusters}
      - {steps: walk_steps}

  # Ha 2014
  knn:
    family: Ha's methods
    description: >-
      Nearest neighbours (kNN). Corrects a baseline by what others thought of the business. Those who have
      agreed with the user count most, as Ha's text describes.
    model: neighbours
    similarity: agreement
    centre: converged_baseline
  knn_printed:
    family: Ha's methods
    description: >-
      Nearest neighbours (kNN), by the formula printed in Ha's paper. Unlike the paper's text, it trusts other
      users more the more they have disagreed with this one.
    model: neighbours
    similarity: distance
    centre: converged_baseline
    normalise: false
  knn_cuisine:
    family: Ha's methods
    description: >-
      Treats all businesses of one cuisine as one, and predicts the user's rating of that cuisine from users
      with a similar taste in cuisines.
    model: cuisine_neighbours
    groups: cuisine
    similarity: agreement
    centre: converged_baseline
  knn_cuisine_style:
    family: Ha's methods
    description: >-
      Treats all businesses of one broad cuisine and one style, such as casual or romantic, as one, and
      predicts from users with a similar taste in those. This is Ha's best method.
    model: cuisine_neighbours
    groups: family_and_style
    similarity: agreement
    centre: converged_baseline
  svd:
    family: Ha's methods
    description: >-
      Matrix factorisation (SVD). Learns a few numbers for each user and each business, and adds how well they
      match to the overall mean.
    model: svd
    start: {rank: 4}
    tune:
      - penalty: [0.05, 0.1, 0.15, 0.2, 0.3, 0.45, 0.7]
      - rank: [1, 2, 4, 8, 16]

  # The papers' models, improved: residuals of the tuned baseline, with normalized weights and shrinkage.
  projection_tuned:
    family: Improved forms of the papers' methods
    description: >-
      Corrects a tuned baseline by the ratings of those whom a random walk from user to rated business to user
      reaches. A correction that rests on few ratings is shrunk.
    model: walk
    centre: tuned_baseline
    normalise: true
    tune:
      shrinkage: &shrinkages [1, 3, 10, 30, 100, 300, 1000, 10000]
  hybrid_tuned:
    family: Improved forms of the papers' methods
    description: >-
      Corrects a tuned baseline by the ratings of users whom random walks between clusters reach. A correction
      that rests on few ratings is shrunk.
    model: cluster_walk
    centre: tuned_baseline
    normalise: true
    evidence: ratings
    tune:
      user_clusters: [100, 375, 1000]
      business_clusters: [125]
      steps: [2, 4, 6]
      shrinkage: *shrinkages
  knn_tuned:
    family: Improved forms of the papers' methods
    description: >-
      Corrects a tuned baseline by the ratings of users who have agreed with this one. A correction that rests
      on few ratings is shrunk.
    model: neighbours
    similarity: agreement
    centre: tuned_baseline
    tune:
      shrinkage: *shrinkages
  knn_cuisine_tuned:
    family: Improved forms of the papers' methods
    description: >-
      Corrects a tuned baseline by the ratings of users with a similar taste in cuisines. A correction that
      rests on few ratings is shrunk.
    model: cuisine_neighbours
    similarity: agreement
    centre: tuned_baseline
    evidence: ratings
    tune:
      groups: [cuisine, family]
      shrinkage: *shrinkages

  # These learn from the training reviews' text, and are skipped on data without it.
  text_sentiment:
    family: Text models
    description: >-
      Learns which words go with which stars, and so estimates the stars that each review's text implies. It
      then fits an offset for each user and each business to those estimates, in place of the real stars.
    model: text_sentiment
  text_topics:
    family: Text models
    description: >-
      Finds topics, which are groups of words that occur in the same reviews. It corrects a tuned baseline by
      the topics that the user writes about, and those that the business's reviews are about.
    model: text_topics
    baseline: tuned_baseline

  # Beyond the papers. `dates: false` makes either ignore the dates.
  factor_machine:
    family: Beyond the papers
    description: >-
      A Bayesian factorisation machine. It learns each user's tastes and each business's traits from the
      stars, from who rated what, and from any dates, categories and locations.
    model: factor_machine
  ensemble:
    family: Beyond the papers
    description: >-
      Averages a factorisation machine, which learns tastes and traits, with a tuned baseline. Small neural
      networks then correct the average, from the user's and the business's other ratings and any dates and
      locations. Any review text adds a last correction.
    model: stack
    models: [factor_machine, tuned_baseline]
    text: true # false ignores the review text

sweeps: # an empty list disables a sweep
  user_clusters:
    [0, 25, 50, 75, 100, 125, 150, 175, 200, 225, 250, 275, 300, 325, 350, 375, 400, 425, 450, 475,
     500, 525, 550, 575, 600, 625, 650, 675, 700, 725, 750, 775, 800, 825, 850, 875, 900, 925, 950,
     975, 1000]
  business_clusters:
    [0, 25, 50, 75, 100, 125, 150, 175, 200, 225, 250, 275, 300, 325, 350, 375, 400, 425, 450, 475,
     500, 525, 550, 575, 600, 625, 650, 675, 700, 725, 750, 775, 800, 825, 850, 875, 900, 925, 950,
     975, 1000]
  walk_steps: [2, 4, 6, 8, 10, 12, 14, 16, 18, 20]

ranking:
  run: all # or a list of ranker names
  top: 10
  cutoffs: [] # more list lengths to score, such as [10, 20]
  metrics: [] # more columns: map, novelty, gini, average_popularity, tail_share, diversity or FILE.py:FUNCTION
  reference: null # the ranker that the others are compared with; null is als, else popularity, else the best
  relevant_stars: null # the lowest relevant test rating; null is 4 on a scale of 1 to 5, and follows `scale`
  poor_stars: null # a business with a lower mean rating is low-rated; null is 3.5 on a scale of 1 to 5
  max_users: 2000 # users scored per fold, a seeded sample; null scores all
  enough_ratings: 250000 # the first folds with this many test ratings supply all the sampled users; null uses every fold
  refit: true # false: rankers read the validation set of a `last` or `given` split as input, but are not fitted on it

rankers:
  popularity:
    family: Baselines
    description: >-
      Lists the businesses with the most ratings, whoever the user.
    model: popularity
  trending:
    family: Baselines
    description: >-
      Lists the businesses with the most ratings of late, whoever the user.
    model: trending
  spreading:
    family: Single models
    description: >-
      Lists the businesses at which a random walk most often ends, going from the user's businesses to their
      other raters and on to those raters' businesses.
    model: spreading
  rp3beta:
    family: Single models
    description: >-
      Lists the businesses that a random walk from the user's businesses through their other raters reaches,
      with popular ones marked down by a tuned amount.
    model: spreading
    tune: {alpha: [0.6, 1], beta: [0.3, 0.45, 0.6, 0.75, 0.9]}
  als:
    family: Single models
    description: >-
      Matrix factorisation by alternating least squares (ALS). Learns a few numbers for each user and each
      business from who rated what, and lists the best matches.
    model: als
    start: {confidence: 8}
    tune:
      - penalty_ratio: [2, 4, 6, 9, 14]
      - confidence: [2, 4, 8, 16, 32]
      - factors: [8, 16, 32, 64, 128]
  bpr:
    family: Single models
    description: >-
      Matrix factorisation by Bayesian personalised ranking (BPR). Learns a few numbers for each user and each
      business, so that the businesses that a user rated score above the others.
    model: bpr
    tune: {penalty: [0.01, 0.03, 0.06, 0.12]}
  markov:
    family: Single models
    description: >-
      Lists the businesses that other users rated soon after this user's latest ones (a Markov chain). It needs
      dates or a stated order, and is meant for predicting the next rating.
    model: markov
    tune: {decay: [0.4, 0.7, 0.9, 1]}
  item_knn:
    family: Single models
    description: >-
      Lists the businesses that share the most raters with those that the user has rated.
    model: item_knn
    tune: {neighbours: [25, 100, 400, 1600]}
  ease:
    family: Single models
    description: >-
      Predicts a visit to each business from the user's visits to all the others, by linear regression (EASE).
      On large data the fit is approximate.
    model: ease
    tune: {penalty: [100, 300, 1000, 3000]}
  graph_filter:
    family: Single models
    description: >-
      Adds the broadest patterns in who goes where to a random walk from the user's businesses through their
      other raters. It is known as GF-CF.
    model: graph_filter
    tune: {rank: [4, 16, 64, 256]}
  similar_text:
    family: Single models
    description: >-
      Lists the businesses whose reviews use the same words as the reviews of those that the user liked, however
      few ratings they have.
    model: similar_text

  # One hybrid model: `blend` is the default recommender, and `stacked` optimizes accuracy alone.
  blend:
    family: Combinations
    description: >-
      A weighted sum of several rankers, with weights learned from the training ratings. It also marks down
      businesses that are poorly rated or very well known.
    model: blend
    caution: 1 # risk penalty; higher: fewer businesses with a low mean rating
    discovery: 0.15 # popularity penalty; higher: more long-tail businesses
    devotion: 0.6 # category boost; higher: more businesses in the user's preferred categories
    text: true # false ignores the review text
    parts:
      - {model: als, factors: 64, penalty: 28, graded: true}
      - {model: spreading, beta: 1, graded: true}
      - {model: nearby}
      - {model: nearby, half_life: 365}
      - {model: same_kind}
      - {model: trending}
      - {model: similar_text}
      # Only for predicting later ratings.
      - {model: forecast}
      - {model: markov, max_gap: 3, backward: 0, graded: true}
  stacked:
    family: Combinations
    description: >-
      A learned sum of many rankers, whose best candidates a small neural network then reorders. It aims at
      accuracy alone.
    model: blend
    caution: 0
    discovery: 0
    devotion: 0
    candidates: 150
    text: true # false ignores the review text
    parts:
      - {model: sequence_embedding} # where it applies, it replaces `embedding`
      - {model: embedding, steps: 120}
      - {model: als, factors: null, penalty: 100, confidence: 20, rounds: 5}
      - {model: graph_filter, walk: [1], low_rank: []}
      - {model: graph_filter, walk: [0, 1], low_rank: []}
      - {model: graph_filter, walk: [], low_rank: [1]}
      - {model: item_knn, neighbours: 20, power: 8}
      - {model: item_knn, neighbours: 300, power: 3}
      - {model: similar_users}
      - {model: nearby}
      - {model: same_kind}
      - {model: same_period}
      - {model: trending}
      - {model: similar_text}
      # Only for predicting later ratings, as is `sequence_embedding`.
      - {model: forecast}
      - {model: markov}
      - {model: markov, decay: 0, gap_decay: 0.4, backward: 0}
      - {model: markov, decay: 0, gap_decay: 0.9, backward: 1, max_gap: 20}
      - {model: graph_filter, walk: [0, 1], low_rank: [], decay: 0.6}
      - {model: nearby, distance_km: 1.5, decay: 0.85}
      - {model: same_kind, decay: 0.8}
      - {model: same_period, decay: 0}

  # Rating predictors as rankers. The expensive ones rerank the top 100 candidates of a fast ranker.
  by_tuned_baseline:
    family: Star predictors as rankers
    description: >-
      Lists the businesses with the highest stars predicted by a tuned baseline, which are the best rated ones
      for every user.
    model: by_stars
    stars: tuned_baseline
  by_pearson:
    family: Star predictors as rankers
    description: >-
      Takes a shortlist from a random walk, and orders it by the stars predicted from users whose ratings
      correlate with this user's.
    model: by_stars
    stars: {model: neighbours, similarity: pearson}
    shortlist: {model: spreading}
  by_projection:
    family: Star predictors as rankers
    description: >-
      Takes a shortlist from a random walk, and orders it by the stars that Sawant's projection predicts.
    model: by_stars
    stars: {model: walk, steps: 2}
    shortlist: {model: spreading}

recommend:
  method: blend # null fits no recommender

compare: # several studies in one run; see docs/comparing.md
  seeds: [] # [] is `seed` alone
  studies: {} # name -> overrides of this config, or the path of a study file
