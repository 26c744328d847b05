"""Content hashes of files, source code and installed libraries."""
