# What the two papers report. Each claim becomes a row of claims.csv; docs/report.md gives the rules.
#   statistic    a figure of the unfiltered graph, within `tolerance`
#   lower_rmse   `method` has a lower RMSE than `rival`
#   optimum      a sweep is lowest within `tolerance` of the published value
#   settles      a sweep stops changing within `tolerance` of the published value
# `needs` gives counts that the study must exceed for the claim to be testable.
# A paper's `main_claim` holds if every claim that it `rests_on` is supported.

Sawant 2013:
  author: Sumedh Sawant
  title: "Collaborative Filtering using Weighted BiPartite Graph Projection: A Recommendation System for Yelp"
  venue: Stanford University, 2013
  idea: >-
    It sees the data as a graph, in which each rating links a user to a business. Its projection finds similar
    users by a random walk along those links. Its hybrid merges users and businesses into clusters, and walks
    further.
  main_claim: Random walks predict stars better than the usual methods, and best with clusters and longer walks.
  # The paper defines its hybrid by the best numbers of clusters and steps, so the tuned forms stand for it.
  rests_on:
    [projection_over_baseline, projection_over_cosine, projection_over_pearson, hybrid_over_baseline_selected,
     hybrid_over_clustered_selected, hybrid_over_multistep_selected]
  data: {name: Yelp's 2013 data from Phoenix, ratings: 229879, users: 45970, businesses: 11534}
  study: sawant-2013
  protocol_in_words: keeps every rating, and tests a random 10% of them, 10 times over
  protocol:
    filter: {categories: [], cities: [], states: [], min_user_reviews: 0, min_business_reviews: 0}
    split: {kind: holdout, folds: 10, test_share: 0.1}
  settings:
    naive_baseline: {model: means, user: true, business: true}
    cosine: &cosine
      {model: neighbours, similarity: cosine, side: user, centre: null, normalise: true, shrinkage: 0}
    pearson: {<<: *cosine, similarity: pearson}
    projection: &projection {model: walk, steps: 2, side: user, centre: null, normalise: false}
    multistep: {<<: *projection, steps: 12}
    clustered: &clustered
      {<<: *projection, model: cluster_walk, evidence: cells, user_clusters: 375, business_clusters: 125}
    hybrid: {<<: *clustered, steps: 6}
    multistep_selected: {<<: *projection, steps: tuned}
    clustered_selected: {<<: *clustered, user_clusters: tuned, business_clusters: tuned}
    hybrid_selected: {<<: *clustered, user_clusters: tuned, business_clusters: tuned, steps: tuned}
  rmse:
    naive_baseline: 2.0468
    cosine: 1.7256
    pearson: 1.4958
    projection: 1.4753
    multistep: 1.2278
    clustered: 1.1353
    hybrid: 1.0864
  mae: # none for the hybrid
    naive_baseline: 1.2589
    cosine: 1.0329
    pearson: 0.9562
    projection: 0.9422
    multistep: 0.7878
    clustered: 0.7022
  mae_note: >-
    The paper's formula for the MAE has a stray square root. Its figures are shown as printed, and this study's are the
    usual MAE. If the paper did take the root, square its figures before you compare them. The figures for clustered are
    the means of two others, for clustering users alone and businesses alone. No MAE is available for the hybrid.
  # Methods of this project that stand for one of the paper's.
  forms: {multistep_selected: multistep, clustered_selected: clustered, hybrid_selected: hybrid}
  claims:
    - {id: users, kind: statistic, claim: Number of users, published: 45970, tolerance: 230}
    - {id: businesses, kind: statistic, claim: Number of businesses, published: 11534, tolerance: 58}
    - {id: ratings, kind: statistic, claim: Number of ratings, published: 229879, tolerance: 1150}
    - id: largest_component_nodes
      kind: statistic
      claim: Share of users and businesses in the graph's largest connected part
      published: 0.995844
      tolerance: 0.0005
    - id: largest_component_edges
      kind: statistic
      claim: Share of ratings in the graph's largest connected part
      published: 0.999187
      tolerance: 0.0005
    - id: mean_user_degree
      kind: statistic
      claim: Mean ratings per user
      published: 5.0006
      tolerance: 0.025
    - id: mean_business_degree
      kind: statistic
      claim: Mean ratings per business
      published: 19.9306
      tolerance: 0.1
    - id: clustering
      kind: statistic
      claim: Mean overlap with others who share a rating (clustering coefficient)
      published: 0.1516
      tolerance: 0.001

    - id: projection_over_pearson
      kind: lower_rmse
      claim: The projection beats Pearson
      method: projection
      rival: pearson
    - id: projection_over_cosine
      kind: lower_rmse
      claim: The projection beats cosine
      method: projection
      rival: cosine
    - {id: pearson_over_cosine, kind: lower_rmse, claim: Pearson beats cosine, method: pearson, rival: cosine}
    - id: cosine_over_baseline
      kind: lower_rmse
      claim: Cosine beats the baseline
      method: cosine
      rival: naive_baseline
    - id: projection_over_baseline
      kind: lower_rmse
      claim: The projection beats the baseline
      method: projection
      rival: naive_baseline

    - id: clustering_helps
      kind: lower_rmse
      claim: Clustering helps, with the paper's numbers of clusters
      method: clustered
      rival: projection
      needs: &clusters {users: 375, businesses: 125}
      note: The paper's figure is the mean of two others, for clustering users alone and businesses alone.
    - id: clustering_helps_selected
      kind: lower_rmse
      claim: Clustering helps, with tuned numbers of clusters
      method: clustered_selected
      rival: projection
    - id: best_user_clusters
      kind: optimum
      claim: About 375 user clusters are best
      sweep: user_clusters
      published: 375
      tolerance: 75
      needs: {users: 375}
    - id: best_business_clusters
      kind: optimum
      claim: About 125 business clusters are best
      sweep: business_clusters
      published: 125
      tolerance: 25
      needs: {businesses: 125}

    - id: walks_help
      kind: lower_rmse
      claim: Longer walks help, with the paper's length
      method: multistep
      rival: projection
    - id: walks_help_selected
      kind: lower_rmse
      claim: Longer walks help, with a tuned length
      method: multistep_selected
      rival: projection
    - id: clustered_over_multistep_selected
      kind: lower_rmse
      claim: Clustering helps more than longer walks, both tuned
      method: clustered_selected
      rival: multistep_selected
    - id: walks_settle
      kind: settles
      claim: The error stops falling at walks of 12 steps
      sweep: walk_steps
      published: 12
      tolerance: 2
      note: &decay This depends on how much less a longer walk counts, which the paper does not say.

    - id: hybrid_over_clustered
      kind: lower_rmse
      claim: The hybrid beats clustering alone, with the paper's settings
      method: hybrid
      rival: clustered
      needs: *clusters
    - id: hybrid_over_multistep
      kind: lower_rmse
      claim: The hybrid beats longer walks alone, with the paper's settings
      method: hybrid
      rival: multistep
      needs: *clusters
    - id: hybrid_over_baseline
      kind: lower_rmse
      claim: The hybrid beats the baseline, with the paper's settings
      method: hybrid
      rival: naive_baseline
      needs: *clusters
    - id: hybrid_over_clustered_selected
      kind: lower_rmse
      claim: The hybrid beats clustering alone, both tuned
      method: hybrid_selected
      rival: clustered_selected
    - id: hybrid_over_multistep_selected
      kind: lower_rmse
      claim: The hybrid beats longer walks alone, both tuned
      method: hybrid_selected
      rival: multistep_selected
    - id: hybrid_over_projection_selected
      kind: lower_rmse
      claim: The hybrid beats the projection, with tuned settings
      method: hybrid_selected
      rival: projection
    - id: hybrid_over_baseline_selected
      kind: lower_rmse
      claim: The hybrid beats the baseline, with tuned settings
      method: hybrid_selected
      rival: naive_baseline
    - id: hybrid_settles
      kind: settles
      claim: The hybrid's error stops falling at walks of 6 steps
      sweep: cluster_walk_steps
      published: 6
      tolerance: 2
      needs: *clusters
      note: *decay

Ha 2014:
  author: Chee Hoon Ha
  title: Yelp Recommendation System Using Advanced Collaborative Filtering
  venue: Stanford University, 2014
  idea: >-
    It predicts from similar users (nearest neighbours, or kNN) and by matrix factorisation (SVD). Since few users
    rate the same restaurants, it also groups restaurants by cuisine and by style, such as casual or romantic.
  main_claim: >-
    Grouping restaurants by cuisine beats the baseline and plain kNN, and grouping by style as well is better still.
  rests_on: [cuisine_over_baseline, cuisine_over_knn, style_over_cuisine]
  data: {name: Yelp's 2014 data, ratings: 1125458, users: 252898, businesses: 42153}
  study: ha-2014
  protocol_in_words: >-
    keeps restaurants with at least 20 ratings and users with at least 15, counted once, and tests 10 random folds
  protocol:
    filter:
      categories: [Restaurants]
      cities: []
      states: []
      min_user_reviews: 15
      min_business_reviews: 20
      repeat: false
      train_on: kept
    split: {kind: kfold, folds: 10}
  settings:
    converged_baseline: &baseline {model: baseline, user_penalty: 0, business_penalty: 0}
    knn: &knn
      {model: neighbours, similarity: agreement, side: user, centre: *baseline, normalise: true, shrinkage: 0}
    knn_printed: {<<: *knn, similarity: distance, normalise: false}
    knn_cuisine: &cuisine {<<: *knn, model: cuisine_neighbours, groups: cuisine, evidence: cells}
    knn_cuisine_style: {<<: *cuisine, groups: family_and_style}
    svd: {model: svd}
  rmse:
    knn: 1.5274
    converged_baseline: 1.4742
    svd: 1.3822
    knn_cuisine: 1.3091
    knn_cuisine_style: 1.1235
  forms: {knn_printed: knn}
  claims:
    - id: style_over_cuisine
      kind: lower_rmse
      claim: Grouping by cuisine and style beats cuisine alone
      method: knn_cuisine_style
      rival: knn_cuisine
      needs: {ratings with a known style: 0}
      note: &tree The paper's grouping of cuisines is not available, so another stands in for it.
    - id: cuisine_over_svd
      kind: lower_rmse
      claim: Grouping by cuisine beats SVD
      method: knn_cuisine
      rival: svd
      needs: &cuisines {cuisines: 1}
      note: &incomplete The paper calls its own SVD result incomplete.
    - id: cuisine_over_knn
      kind: lower_rmse
      claim: Grouping by cuisine beats plain kNN
      method: knn_cuisine
      rival: knn
      needs: *cuisines
      note: Both weight neighbours as the paper's text describes, and not by its printed formula.
    - id: cuisine_over_baseline
      kind: lower_rmse
      claim: Grouping by cuisine beats the baseline
      method: knn_cuisine
      rival: converged_baseline
      needs: *cuisines
      note: *tree
    - id: svd_over_baseline
      kind: lower_rmse
      claim: SVD beats the baseline
      method: svd
      rival: converged_baseline
      note: *incomplete
    - id: baseline_over_knn
      kind: lower_rmse
      claim: The baseline beats plain kNN, as the text describes it
      method: converged_baseline
      rival: knn
    - id: baseline_over_knn_printed
      kind: lower_rmse
      claim: The baseline beats plain kNN, as its formula is printed
      method: converged_baseline
      rival: knn_printed
      note: The printed formula trusts a neighbour more the more they disagree.
