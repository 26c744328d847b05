# The libraries that jobs use under `snakemake --sdm conda`. Snakemake itself comes from PyPI.
channels:
  - conda-forge
dependencies:
  - python >=3.14,<3.15
  - annotated-types >=0.7
  - click >=8.2
  - jinja2 >=3.1
  - matplotlib-base >=3.11
  - numpy >=2.1
  - pandas >=2.2
  - platformdirs >=4
  - psutil >=6
  - pyarrow >=20
  - python-isal >=1.7
  - pyyaml >=6
  - rapidfuzz >=3.9
  - requests >=2.32
  - scikit-learn >=1.6
  - scipy >=1.15
  - seaborn-base >=0.13.2
  - threadpoolctl >=3.5
  - tqdm >=4.66
  - pip
  - pip:
      - implicit >=0.7.3
      - msgspec >=0.19
      - numba >=0.68,<0.69
      - optuna >=5.1
