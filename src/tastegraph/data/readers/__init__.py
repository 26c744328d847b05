"""Readers that parse and validate input files of every supported format into Arrow tables."""
