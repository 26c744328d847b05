"""What Snakemake lacks: fingerprints of code and data, the stamps that carry them, and the size of a job."""
