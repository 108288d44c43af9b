PYTHON ?= python3
BIN := .venv/bin

# mysqlclient is compiled as pip installs it, and pyodbc loads unixODBC. The tests use its drivers.
# systemd is only for systemd-analyze, which checks the units.
SYSTEM_PACKAGES := gcc libc6-dev python3-dev pkg-config libmariadb-dev \
	unixodbc odbc-postgresql odbc-mariadb tdsodbc systemd
APT := $(if $(filter 0,$(shell id -u)),,sudo) env DEBIAN_FRONTEND=noninteractive apt-get -qy
# These need no server, and run a second time with the core uncompiled.
UNCOMPILED_TESTS := tests/core tests/producer/cdc tests/sinks/test_merge.py tests/sinks/test_parts.py \
	tests/model -k "not (postgres or mysql or mariadb)"
CORE_SOURCES := $(foreach types,$(shell find shared producer sinks -name '*.pxd'),$(types) $(types:.pxd=.py))

.PHONY: test core lint bench judges model chaos fuzz demo system-packages

# The assignment stands alone so that a stack that fails to start fails the run.
test: lint core
	addresses="$$($(BIN)/python scripts/stack up)" && eval "$$addresses" && $(BIN)/pytest -n 3 --dist worksteal $(ARGS)
	$(BIN)/python -m pytest -n 2 -p tests.support.uncompiled $(UNCOMPILED_TESTS)

# It compiles only what has changed.
core: .venv/dev-installed
	$(BIN)/python hatch_build.py

lint: .venv/dev-installed
	$(BIN)/ruff check . scripts/stack
	$(BIN)/ruff format --check . scripts/stack
	$(BIN)/mypy
	MYPYPATH=scripts $(BIN)/mypy scripts/stack scripts/services
	$(BIN)/lint-imports

bench: core
	@addresses="$$($(BIN)/python scripts/stack up kafka postgres mariadb)" && eval "$$addresses" && \
		$(BIN)/python -m benchmarks $(ARGS)

judges: core
	addresses="$$($(BIN)/python scripts/stack up)" && eval "$$addresses" && \
		$(BIN)/pytest tests/judge/estate/judges.py $(ARGS)

model: core
	addresses="$$($(BIN)/python scripts/stack up postgres pgbouncer mysql mariadb)" && eval "$$addresses" && \
		$(BIN)/python -m tests.model $(ARGS)

chaos: core
	$(BIN)/python -m tests.chaos $(ARGS)

fuzz: core
	$(BIN)/python -m tests.core.fuzz $(ARGS)

demo: .venv/installed
	$(BIN)/oni demo $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Installing compiles the core, which would otherwise hide a later change to its source.
.venv/installed: pyproject.toml $(CORE_SOURCES) | $(BIN)/pip
	$(BIN)/pip install --quiet -e .
	touch $@

system-packages:
	@if ! command -v dpkg >/dev/null; then echo "The tests need the like of: $(SYSTEM_PACKAGES)"; \
	elif ! dpkg -s $(SYSTEM_PACKAGES) >/dev/null 2>&1; then \
		$(APT) update && $(APT) install --no-install-recommends $(SYSTEM_PACKAGES); fi

.venv/dev-installed: pyproject.toml | $(BIN)/pip system-packages
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@ .venv/installed
