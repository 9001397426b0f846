PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup model bytecode test test-without-inotify lint generate demo bench relevance lock vscode vscode-lint

setup: .venv/.ready

.venv/.ready: requirements-dev.lock pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements-dev.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

# As an installed package has it, also where PYTHONDONTWRITEBYTECODE is set.
bytecode: setup
	@$(BIN)/python -m compileall -q daemon client/cairn_* sql

# For the tests and benchmarks of search by meaning. Without it, those tests skip.
model: setup
	@export CAIRN_HOME="$$PWD/.venv/cairn"; trap '$(BIN)/cairn stop 2>/dev/null' EXIT; \
	$(BIN)/cairn setup semantic --yes

test: bytecode
	$(BIN)/pytest -n auto

# The way that macOS and network disks take.
test-without-inotify: bytecode
	CAIRN_TEST_NO_INOTIFY=1 $(BIN)/pytest -n auto -k 'not real_agent' tests/agents/test_hooks.py \
		tests/memory/test_freshness.py tests/memory/test_includes.py tests/memory/test_watching*.py \
		tests/workbench/test_following_transcripts.py

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q tests/test_imports.py

client/vscode/node_modules: client/vscode/package.json
	cd client/vscode && npm install --ignore-scripts --no-audit --no-fund
	touch $@

vscode: client/vscode/node_modules
	mkdir -p dist
	cd client/vscode && npm run --silent package -- --out ../../dist/cairn.vsix

vscode-lint: client/vscode/node_modules
	cd client/vscode && npm run --silent lint

# The API reference and the client's typed methods come from the method declarations.
generate: setup
	$(BIN)/python -m cairnd.reference

demo: setup
	@export CAIRN_HOME="$$(mktemp -d /tmp/cairn-demo.XXXXXX)"; \
	trap '$(BIN)/cairn stop 2>/dev/null; rm -rf "$$CAIRN_HOME"' EXIT; \
	set -x; $(BIN)/cairn search --limit 2 "why is there only one writer connection?"

# `make bench PARTS=--help` lists the parts. See docs/performance.md.
bench: bytecode
	PYTHONPATH=tests $(BIN)/python -m benchmarks $(PARTS)

relevance: setup
	PYTHONPATH=tests $(BIN)/python -m benchmarks.relevance "$(DATA)"

lock:
	uv pip compile --quiet --universal --no-header --no-annotate --python-version 3.11 \
		--all-extras --group dev pyproject.toml --output-file requirements-dev.lock
