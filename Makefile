.PHONY: run test lint man bench
.NOTPARALLEL:

# The real path, because a shim or link may lie in a home directory that jobs under another
# `user` cannot enter. Override with `make PYTHON=...`.
PYTHON = $(or $(NEWEST_PYTHON),$(error jobctl needs Python 3.14 or later on PATH))
NEWEST_PYTHON = $(shell for name in python3.15 python3.14 python3; do \
	$$name -c 'import os, sys; sys.version_info >= (3, 14) and print(sys.hexversion, os.path.realpath(sys.executable))' 2>/dev/null; \
	done | sort -n | tail -n 1 | cut -d ' ' -f 2-)

IN_VENV = PATH="$(CURDIR)/.venv/bin:$$PATH"
INSTALL = .venv/bin/python -m pip install --quiet --disable-pip-version-check
JOBS_DIR = $(CURDIR)/.scratch/jobs.d
STATE_DIR = $(CURDIR)/.scratch/state
# Without npm, the tests that need Node.js are skipped.
NODE_PEER := $(if $(shell command -v npm),tests/faktory/node_modules/.installed)

run: .venv/.installed | .scratch/jobs.d
	@echo 'To reach this daemon, paste these lines in a second terminal, then try `jobctl list`:'
	@echo
	@printf '  export %s\n' 'PATH="$(CURDIR)/.venv/bin:$$PATH"' \
		'JOBCTL_JOBS_DIR="$(JOBS_DIR)"' 'JOBCTL_STATE_DIR="$(STATE_DIR)"'
	@echo
	@export $(IN_VENV) JOBCTL_JOBS_DIR="$(JOBS_DIR)" JOBCTL_STATE_DIR="$(STATE_DIR)"; \
		exec jobctl daemon

test: .venv/.installed-test $(NODE_PEER)
	$(IN_VENV) pytest -n 4

lint: .venv/.installed-lint
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

man: .venv/.installed
	.venv/bin/python man/generate.py

# All workloads, or a few: make bench WORKLOADS="herd warm"
bench:
	"$(PYTHON)" benchmarks/run.py $(WORKLOADS)

# Copied once, so that what you add there outlives a restart. jobctl refuses job files that
# everyone can write, which a loose umask or a shared folder would give.
.scratch/jobs.d:
	mkdir -p .scratch
	cp -R jobs.d $@
	chmod -R go-w $@

.venv/.created:
	"$(PYTHON)" -m venv .venv
	@touch $@

.venv/.installed: pyproject.toml .venv/.created
	$(INSTALL) --editable .
	@touch $@

.venv/.installed-%: pyproject.toml .venv/.created
	$(INSTALL) --editable '.[all]' --group $*
	@touch $@ .venv/.installed

tests/faktory/node_modules/.installed: tests/faktory/package.json
	cd tests/faktory && npm install --no-package-lock --ignore-scripts --no-audit --no-fund
	@touch $@
