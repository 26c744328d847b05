# Do the papers' claims depend on the protocol? The same data under five of them.
# snakemake compare --cores 8 --configfile workflow/studies/robustness.yaml --config data=PATH
protocol: robustness
ranking:
  run: [] # the claims are all about rating prediction
compare:
  studies:
    default: {}
    sawant: workflow/studies/sawant-2013.yaml
    ha: workflow/studies/ha-2014.yaml
    loose:
      filter: {min_user_reviews: 5, min_business_reviews: 5}
    temporal:
      split: {kind: temporal, folds: 1, test_share: 0.2}
