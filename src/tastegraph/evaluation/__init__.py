"""The cross-validation loop, and the result tables that are computed from its predictions and lists."""
