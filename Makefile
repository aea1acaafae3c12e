PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs

demo: .venv/.installed
	$(BIN)/regard demo --overwrite

test: .venv/.installed-dev
	$(BIN)/pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# On the path, ruff lays out the signatures of the API reference.
docs: .venv/.installed-dev
	PATH="$(CURDIR)/$(BIN):$$PATH" mkdocs build --strict

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "regard needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# The last line compiles the solver once, which would otherwise fall to the first audit.
.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable .
	$(BIN)/python -c 'import numpy, regard; regard.impute(numpy.zeros((1, 1, 2, 2)), numpy.eye(2, dtype=bool))'
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --editable '.[dev]'
	touch $@
