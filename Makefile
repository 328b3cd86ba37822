# Each target sets up what it needs in a virtual environment of its own.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
BIOME = npx --yes @biomejs/biome@2.6.12

.PHONY: example test lint benchmark vendor

example: $(VENV)/has-report
	$(BIN)/fimdist mine examples/baskets.csv --min-support 2% --min-length 2 --rows 10

test: $(VENV)/has-test
	$(BIN)/python -m pytest $(ARGS)

lint: $(VENV)/has-test $(VENV)/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIOME) ci --error-on-warnings

benchmark: $(VENV)/has-benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

# Fetch the report's libraries again, at the versions that the script names.
vendor:
	fimdist/results/report/vendor/fetch.sh

# has-NAME marks that the extra NAME is installed.
$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
