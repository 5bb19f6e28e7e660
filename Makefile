# Every target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL = $(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements-lock.txt
COMPILE := uv pip compile --quiet pyproject.toml --universal --python-version 3.11 --no-annotate \
	--custom-compile-command 'make lock'

NEWEST_PYTHON ?= 3.15
NEWEST := build/python$(NEWEST_PYTHON)

.PHONY: demo test test-newest test-slow lint bench chaos stubs lock

demo: .venv/installed  ## Count the words in examples/data/posts
	$(BIN)/python examples/wordcount.py

test: .venv/installed-dev  ## All that needs only Python
	$(BIN)/pytest -q -n auto -m "not slow"

test-newest: $(NEWEST)/installed  ## The job and client tests on the newest Python; needs micromamba
	$(NEWEST)/bin/pytest -q -n auto -m "not slow" tests/system/jobs tests/client tests/system/functions

test-slow: .venv/installed-ray  ## Containers, a browser, PostgreSQL, MariaDB, S3 and Ray; .ci/run installs them
	$(BIN)/pytest -q -rs --durations=5 -m "slow and not isolated"
	unshare --net $(if $(filter 0,$(shell id -u)),,--map-root-user) \
		sh -c 'ip link set lo up && $(BIN)/pytest -q -rs --durations=5 -m isolated'

# Without the safe path, import-linter would take the mincemeat.py command beside it for the package.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy examples/*.py
	PYTHONSAFEPATH=1 $(BIN)/lint-imports
	rm -rf build/stubs && mkdir -p build/stubs && PYTHON=$(PYTHON) protos/generate build/stubs
	diff -r -x __init__.py -x __pycache__ build/stubs/mapmill_common/proto common/mapmill_common/proto

bench: .venv/installed  ## mapmill beside PySpark, Dask and Ray; ARGS="--help" for more
	$(BIN)/python -m benchmarks.field $(ARGS)

chaos: .venv/installed-dev  ## Kill, pause and cut off parts of a cluster, and compare its output
	$(BIN)/python -m tests.system.chaos $(ARGS)

stubs:  ## After a change in protos/
	PYTHON=$(PYTHON) protos/generate

lock:  ## After a change of dependencies; needs uv. The image installs requirements.txt.
	$(COMPILE) --all-extras --group dev -o requirements-lock.txt
	$(COMPILE) --extra sql --extra s3 --constraint requirements-lock.txt -o requirements.txt

.venv/installed: pyproject.toml requirements-lock.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) 'pip>=25.1'
	$(INSTALL) --editable .
	$(BIN)/python -m compileall -q client common master worker  # as a plain install does
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) --editable '.[sql,s3]' --group dev
	touch $@

.venv/installed-ray: .venv/installed-dev
	$(INSTALL) --editable '.[ray]'
	touch $@

$(NEWEST)/installed: BIN := $(NEWEST)/bin
$(NEWEST)/installed: pyproject.toml requirements-lock.txt
	rm -rf $(NEWEST)
	micromamba create --quiet --yes --prefix $(abspath $(NEWEST)) --channel conda-forge python=$(NEWEST_PYTHON) 'pip>=25.1'
	$(INSTALL) --editable '.[sql,s3]' --group dev
	touch $@
