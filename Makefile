PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench bench-imaging pins

demo: .venv/installed  ## Simulate a clinic and watch its risks change
	$(BIN)/ranvier demo

test: .venv/installed  ## Run the tests
	$(BIN)/pytest

lint: .venv/installed  ## Check style, types and the import contract
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed  ## Time the Kafka path beside the textbook stack
	$(BIN)/python -m benchmarks.kafka_path

bench-imaging: .venv/installed  ## Time the thesis network beside plain SciPy and PyTorch
	$(BIN)/python -m benchmarks.imaging

PIN := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate

pins: .venv/installed  ## Pin the dependencies of pyproject.toml again
	$(PIN) pyproject.toml --output-file requirements.txt
	$(PIN) pyproject.toml --extra imaging --group dev --constraint requirements.txt --output-file requirements-dev.txt

# uv installs several times faster than pip. --system-certs trusts what the machine trusts.
.venv/installed: pyproject.toml requirements.txt requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Ranvier needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements-dev.txt uv
	$(BIN)/uv pip install --quiet --system-certs --compile-bytecode --python $(BIN)/python \
		--requirement requirements-dev.txt --editable '.[imaging]'
	touch $@
