# Data sets that the report recognises by their counts.
#   data        the counts of all that is read; each may be 5% off
#   informed    models that were developed on this data, so that their scores on it are no independent test
#   split       the benchmark's exact counts. `test_stars` is the sum of the test ratings, or null without stars.
#   refit       false if the published models read the validation set as input, but are not trained on it
#   published   figures for that split, as each source gives them, in the order of `metrics`

Phoenix:
  name: the 2013 round of the Yelp Dataset Challenge, from Phoenix, Arizona
  origin: >-
    Yelp published it, under terms that forbid passing it on. Yelp's data and terms are at
    https://business.yelp.com/data/resources/open-dataset/, which now has a later release.
  data: {ratings: 229907, users: 45981, businesses: 11537}
  informed: [factor_machine, stack, blend]

MovieLens 100K:
  name: MovieLens 100K, whose films this page calls businesses
  origin: GroupLens Research publishes it.
  data: {ratings: 100000, users: 943, businesses: 1682}
  informed: [factor_machine, stack]
  benchmark: MovieLens 100K's first split, u1
  study: ml-100k
  split:
    {training_pairs: 80000, test_pairs: 20000, users: 943, businesses: 1682, test_users: 459,
     test_businesses: 1410, test_stars: 70718}
  metrics: [rmse, mae]
  published:
    - method: myFM, ordered probit
      scores: [0.8808, 0.6921]
      source: myFM's example notebook
      url: &myfm https://github.com/tohtsky/myFM/blob/b9ba70e/examples/ml-100k-extended.ipynb
      note: &side It also uses dates, and facts about the users and the films.
    - {method: "myFM, regression", scores: [0.8833, 0.6941], source: myFM's example notebook, url: *myfm, note: *side}
    - method: GLocal-K
      scores: [0.8889, 0.6950]
      source: its authors' repository
      url: https://github.com/usydnlp/Glocal_K/blob/e559c3d/README.md
      note: Its code reports the best test score of all training rounds.

Yelp2018:
  name: Yelp2018, a sample of Yelp's data that is a standard benchmark for ranking
  origin: The authors of LightGCN publish it, at https://github.com/kuandeng/LightGCN.
  data: {ratings: 1561406, users: 31668, businesses: 38048}
  informed: [blend]
  benchmark: Yelp2018, in LightGCN's split
  study: yelp2018
  split:
    {training_pairs: 1237259, test_pairs: 324147, users: 31668, businesses: 38048, test_users: 31668,
     test_businesses: 36073, test_stars: null}
  metrics: [ndcg, recall]
  cutoff: 20
  published:
    - method: EGCF
      scores: [0.0617, 0.0748]
      note: ID-GRec, which is its authors' code, reports the best test score of all training rounds.
      <<: &quoted
        source: its paper, as ID-GRec quotes it
        url: https://github.com/BlueGhostYi/ID-GRec/blob/85a2b15/README.md
    - {method: XSimGCL, scores: [0.0604, 0.0723], <<: *quoted}
    - method: SimpleX
      scores: [0.0575, 0.0701]
      <<: &bars
        source: measured by BARS
        url: https://github.com/reczoo/BARS/blob/5b5e61f/docs/Matching/leaderboard/yelp18_m1.csv
    - {method: GF-CF, scores: [0.0571, 0.0697], <<: *bars, source: "its paper, as BARS quotes it"}
    - {method: EASE, scores: [0.0552, 0.0657], <<: *bars}
    - {method: LightGCN, scores: [0.0532, 0.0653], <<: *bars}
    - {method: ItemCF (item kNN), scores: [0.0531, 0.0639], <<: *bars}
    - {method: MF-BPR, scores: [0.0468, 0.0576], <<: *bars}

Beauty:
  name: Amazon's Beauty reviews, a standard benchmark for predicting the next item, whose products this page calls businesses
  origin: BSARec's repository has a copy, src/data/Beauty.txt, at https://github.com/yehjin-shin/BSARec.
  data: {ratings: 198502, users: 22363, businesses: 12101}
  informed: [blend, markov, sequence_embedding]
  benchmark: Amazon Beauty, with each user's last item as the test set
  study: beauty
  split:
    {training_pairs: 176139, test_pairs: 22363, users: 22363, businesses: 12101, test_users: 22363,
     test_businesses: 7978, test_stars: null}
  refit: false
  metrics: [ndcg, recall] # with one test item per user, recall is the hit rate
  cutoff: 10
  published:
    - method: BSARec
      scores: [0.0611, 0.1008]
      source: its authors' log
      url: https://github.com/yehjin-shin/BSARec/blob/c80bdc0/src/output/BSARec_Beauty_best.log
    - method: SASRec, sampled softmax
      scores: [0.0531, 0.0921]
      <<: &transformers
        source: measured by transformer_benchmark
        url: https://github.com/blondered/transformer_benchmark/blob/2b03992/README.md
        note: Its test set omits the items that are not in its training set.
    - {method: HSTU, scores: [0.0439, 0.0788], <<: *transformers, note: Its training code is elsewhere and was not checked.}
