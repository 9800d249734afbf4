PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LIGHT ?= .venv-light

.PHONY: demo light test lint docs gpu-check

demo: $(VENV)/.installed
	$(BIN)/python pipelines/run_all.py --recipe demo

# Stage two alone. It has its own folder, as faiss-cpu and faiss-gpu overwrite each other.
light: $(LIGHT)/.installed
	$(LIGHT)/bin/python tests/light.py

# SLOW=1 adds the longer checks.
test: lint
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(if $(SLOW),,-m "not slow")

docs: $(VENV)/.installed-dev
	$(BIN)/python docs/write_reference.py
	$(BIN)/mkdocs build

gpu-check: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/gpu_check.py

# mypy and import-linter look for a folder named hubless, so they get a link to the checkout.
lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p $(VENV)/source && ln -sfn "$(CURDIR)" $(VENV)/source/hubless
	MYPYPATH=$(VENV)/source $(BIN)/mypy $(foreach p,common data analyze extract pipelines,-p hubless.$(p))
	PYTHONPATH=$(VENV)/source $(BIN)/lint-imports --no-cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/.installed

$(LIGHT)/.installed: pyproject.toml
	$(PYTHON) -m venv $(LIGHT)
	$(LIGHT)/bin/python -m pip install --quiet "pip>=25.1"
	$(LIGHT)/bin/python -m pip install --quiet --group light
	$(LIGHT)/bin/python -m pip install --quiet --no-deps --editable .
	touch $@
