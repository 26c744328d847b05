"""Steps that fit estimators or import their outputs."""
