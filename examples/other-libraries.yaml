# snakemake --cores 8 --sdm conda --configfile examples/other-libraries.yaml
# Cornac runs in a conda environment. LensKit runs in one that uv builds from the header of its script; to use
# conda for it too, replace `uv run --script` with `python`, and add `conda: envs/lenskit.yaml`.
protocol: other-libraries
split: {kind: holdout, folds: 2}
run: [tuned_baseline, lenskit_mf, cornac_mf]
sweeps: {user_clusters: [], business_clusters: [], walk_steps: []}
recommend: {method: null}
ranking:
  run: [popularity, als, lenskit_als, cornac_bpr]
methods:
  lenskit_mf:
    command: uv run --script examples/lenskit_models.py predict {train} {test} {params} {output}
    description: LensKit's biased matrix factorization
    family: Other libraries
    embedding_size: 16
    tune:
      regularization: [0.1, 0.3]
  cornac_mf:
    command: python examples/cornac_models.py predict {train} {test} {params} {output}
    conda: envs/cornac.yaml
    description: Cornac's biased matrix factorization
    family: Other libraries
    k: 10
    learning_rate: 0.005
    lambda_reg: 0.1
rankers:
  lenskit_als:
    command: uv run --script examples/lenskit_models.py rank {train} {test} {params} {output}
    description: LensKit's matrix factorization for implicit feedback
    family: Other libraries
    embedding_size: 16
    weight: 5
  cornac_bpr:
    command: python examples/cornac_models.py rank {train} {test} {params} {output}
    conda: envs/cornac.yaml
    description: Cornac's Bayesian personalized ranking
    family: Other libraries
    k: 32
    max_iter: 200
    learning_rate: 0.01
    tune:
      lambda_reg: [0.001, 0.01, 0.1]
