"""Array routines and compiled kernels that do not depend on ratings or estimators."""
