"""The base class, hyperparameter types and hyperparameter search of models and rankers."""
