"""The study config, and its entries resolved to estimator specs."""
