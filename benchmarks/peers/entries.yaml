# The other libraries of benchmarks/accuracy.py. uv builds each script's environment from its header.
methods:
  myfm:
    command: uv run --script benchmarks/peers/with_myfm.py {train} {test} {businesses} {params} {output}
    start: {rank: 8, sweeps: 120, records: all, days: false}
    tune:
      - {ordinal: [false, true]}
      - {records: [categories]}
      - {days: [true]}
      - {rank: [4, 16]}
      - {sweeps: [500]}
  myfm_plain:
    command: uv run --script benchmarks/peers/with_myfm_plain.py {train} {test} {businesses} {params} {output}
  surprise:
    command: uv run --script benchmarks/peers/with_surprise.py {train} {test} {businesses} {params} {output}
    start: {algorithm: baseline, business_penalty: 5, rank: 10, penalty: 0.1, similarity: msd}
    tune:
      - {user_penalty: [2, 5, 10, 20]}
      - {business_penalty: [2, 10, 20]}
      - {algorithm: [svd], penalty: [0.02, 0.1, 0.2]}
      - {algorithm: [knn], similarity: [msd, pearson_baseline]}
      - {algorithm: [svd], rank: [100, 2], penalty: [0.1]}
  lenskit:
    command: uv run --script benchmarks/peers/with_lenskit.py {train} {test} {businesses} {params} {output}
    start: {rank: 0, business_damping: 5, penalty: 0.1}
    tune:
      - {user_damping: [2, 5, 10, 20]}
      - {business_damping: [2, 10, 20]}
      - {rank: [16], penalty: [0.1, 0.2, 0.3, 0.5]}
      - {rank: [50]}
  cornac:
    command: uv run --script benchmarks/peers/with_cornac.py {train} {test} {businesses} {params} {output}
    start: {rank: 0}
    tune:
      - {epochs: [10, 20, 40], penalty: [0.02, 0.1]}
      - {rank: [10, 50], epochs: [20], penalty: [0.05, 0.15]}
      - {epochs: [40, 80]}
