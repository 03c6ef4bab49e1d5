PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip install --quiet

.PHONY: demo test lint docs bench schema check-install test-oldest

demo: $(VENV)/.product
	$(BIN)/backtester run configs/sp500_monthly.yaml

test: $(VENV)/.dev
	$(BIN)/pytest -n auto

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/site

bench: $(VENV)/.peers
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.headlines

schema: $(VENV)/.product
	$(BIN)/backtester schema > configs/study.schema.json

check-install: $(VENV)/.dev
	PATH="$(abspath $(BIN)):$$PATH" bash .ci/check-install

test-oldest: $(VENV)/.dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(VENV)-oldest
	$(BIN)/uv pip install --quiet --python $(VENV)-oldest --resolution lowest-direct \
		--editable . --requirements pyproject.toml --all-extras
	$(BIN)/uv pip install --quiet --python $(VENV)-oldest --no-deps skfolio
	$(VENV)-oldest/bin/pytest -n auto

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/python
	$(PIP) --editable .
	touch $@

# Without skfolio's cvxpy-base, which would put another release's files over cvxpy's.
$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(PIP) --editable ".[dev]"
	$(PIP) --no-deps skfolio
	touch $@ $(VENV)/.product

$(VENV)/.peers: $(VENV)/.dev
	$(PIP) PyPortfolioOpt PySCIPOpt statsmodels
	touch $@
