"""Steps that score predictions and lists."""
