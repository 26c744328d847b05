# The environment of examples/lenskit_models.py. LensKit installs PyTorch, which takes several GB.
channels:
  - conda-forge
dependencies:
  - python =3.15
  - pip
  - pip:
      - lenskit ==2026.4.0
