# snakemake --cores 8 --configfile examples/sasrec.yaml --config data=PATH
# Predicts each user's last item. uv installs PyTorch for the script. For data without dates, add `order=file`.
protocol: sasrec
split: {kind: last}
run: []
sweeps: {user_clusters: [], business_clusters: [], walk_steps: []}
recommend: {method: null}
ranking:
  run: [popularity, sasrec]
rankers:
  sasrec:
    command: uv run --script examples/sasrec.py {train} {test} {params} {output}
    description: SASRec, a transformer that predicts the next item of a user's sequence
    family: Other libraries
    dimensions: 64
    dropout: 0.5
    max_epochs: 200
