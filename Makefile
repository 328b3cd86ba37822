# Each target sets up what it needs in a virtual environment of its own.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
LOWEST = $(VENV)-lowest
BIOME = npx --yes @biomejs/biome@2.6.12

.PHONY: example test test-lowest test-windows test-arm test-platforms lint benchmark vendor

example: $(VENV)/has-report
	$(BIN)/fimdist mine examples/baskets.csv --min-support 2% --min-length 2 --rows 10

# The tests start hundreds of processes, and each would compile the source again if Python may not
# write bytecode.
test: $(VENV)/has-test
	$(BIN)/python -m compileall -q fimdist
	$(BIN)/python -m pytest $(ARGS)

# The same tests, with each dependency at its lower bound in pyproject.toml.
test-lowest: $(LOWEST)/bounds.txt
	$(LOWEST)/bin/python -m pytest $(ARGS)

test-platforms: test-windows test-arm

test-windows test-arm: $(VENV)/has-uv
	UV=$(BIN)/uv .ci/emulate $(@:test-%=%) $(ARGS)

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

$(LOWEST)/bounds.txt: $(VENV)/has-uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --no-deps \
	    --extra all pyproject.toml --output-file $@.new
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(LOWEST) --constraints $@.new \
	    --editable ".[test]"
	@mv $@.new $@

# has-NAME marks that the extra NAME is installed.
$(VENV)/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
