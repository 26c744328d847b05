# The environment of examples/cornac_models.py.
channels:
  - conda-forge
dependencies:
  - python =3.15
  - pip
  - pip:
      - cornac ==3.4.0
      - pandas >=3.1
      - pyarrow >=20
