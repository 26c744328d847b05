"""Downloading, reading, filtering and splitting of ratings."""
