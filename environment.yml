# From the checkout: micromamba create -f environment.yml (or conda env create -f environment.yml)
name: hubless
channels:
  - conda-forge
dependencies:
  - python>=3.11,<3.13
  - pip
  # torch and faiss come through pip: conda's faiss builds would overwrite the wheel's files.
  - pip:
      - -e .
