# Snakemake reads this by itself. The workflow keeps jobs within the machine's real cores and three
# quarters of its memory; `--resources mem_mb=4000` sets a smaller budget.
cores: all
rerun-incomplete: true
scheduler: greedy
