PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: run test lint install

run: install
	@echo "Searching a small synthetic graph, which needs no download."
	$(BIN)/laddernas search example --time 15

test: install
	$(BIN)/pytest -n 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@
