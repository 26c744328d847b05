# snakemake --profile profiles/slurm --config 'split={folds_per_job: 1}'
# Each job requests memory and time in proportion to the data. A retry requests twice as much of both.
executor: slurm
jobs: 100
retries: 1
latency-wait: 60
# default-resources:
#   slurm_account: ...
#   slurm_partition: ...
