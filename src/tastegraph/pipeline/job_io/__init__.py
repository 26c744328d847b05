"""Input and output that several steps share."""
