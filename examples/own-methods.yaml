# snakemake --cores 8 --configfile examples/own-methods.yaml
methods:
  damped_average:
    model: examples/item_average.py:DampedAverage
    description: Each business's mean, pulled toward the overall mean
    tune:
      damping: [1, 3, 10, 30, 100]
  ridge_on_features:
    model: regressor
    estimator: sklearn.linear_model.Ridge
    alpha: 10
rankers:
  most_loved:
    model: examples/item_average.py:MostLoved
