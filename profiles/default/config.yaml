# Snakemake loads this profile by default. The workflow limits jobs to the available cores and three
# quarters of its memory; `--resources mem_mb=4000` sets a smaller budget.
cores: all
rerun-incomplete: true
scheduler: greedy
logger: tastegraph  # a progress bar; `-p` prints Snakemake's own messages
