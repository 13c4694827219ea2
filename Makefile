PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
LINKS := build/links

.PHONY: demo test fuzz lint install

demo: $(VENV)/.installed
	$(BIN)/samevoice demo

install: $(VENV)/.installed

test: $(VENV)/.test
	$(BIN)/pytest -n 2 --dist loadfile $(PYTEST_OPTIONS)

# The parsers' property tests, unseeded and forty times as long.
fuzz: $(VENV)/.test
	$(BIN)/pytest -n 2 -m hypothesis --hypothesis-profile fuzz tests/daemon tests/front_door \
		tests/offline_train/test_lists.py tests/dsp/test_audio_files.py tests/dsp/test_decoding.py

# mypy and import-linter cannot follow setuptools' package-dir, so they read a tree of links with the installed layout.
lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(LINKS) && mkdir -p $(LINKS)/samevoice
	ln -s "$(CURDIR)"/samevoice/* $(foreach folder,dsp scoring offline_train daemon,"$(CURDIR)/$(folder)") $(LINKS)/samevoice
	cd $(LINKS) && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../mypy -p samevoice
	cd $(LINKS) && ../../$(BIN)/lint-imports --no-cache ../../pyproject.toml

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
