"""One module per section of a study's page. Each computes the variables of its section's template."""
