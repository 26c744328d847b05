"""The claims of the two papers and their verdicts, and published benchmark results."""
