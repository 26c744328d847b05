# All 41 x 41 pairs of cluster counts under Sawant's protocol. The paper ran only the row and the column at 0.
# snakemake --cores 8 --configfile workflow/studies/sawant-2013-grid.yaml --config data=PATH
protocol: sawant-2013-grid
filter:
  categories: []
  min_user_reviews: 0
  min_business_reviews: 0
split:
  kind: holdout
  folds: 10
  test_share: 0.1
run: [global_mean, tuned_baseline, clustered]
claims: false # sawant-2013.yaml tests them
sweeps:
  user_clusters: [] # the grid contains both one-sided curves
  business_clusters: []
  walk_steps: []
  clusters:
    method: clustered
    grid:
      user_clusters: &counts
        [0, 25, 50, 75, 100, 125, 150, 175, 200, 225, 250, 275, 300, 325, 350, 375, 400, 425, 450, 475,
         500, 525, 550, 575, 600, 625, 650, 675, 700, 725, 750, 775, 800, 825, 850, 875, 900, 925, 950,
         975, 1000]
      business_clusters: *counts
ranking:
  run: []
recommend:
  method: null
