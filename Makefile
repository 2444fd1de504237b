# Needs only GNU make 3.81 (which macOS ships) and Python 3.11 or newer.

# The Pythons to try, in order. To choose one: make demo PYTHON=/path/to/python
PYTHON ?= python3 python3.14 python3.13 python3.12 python3.11 python
SUITABLE := import ensurepip, sys; sys.exit(sys.version_info < (3, 11))

BIN := .venv/bin
PREFIX ?= $(HOME)/.local
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: help demo install run test postgres codex lint bench soak coverage revision

help:
	@sed -n 's/^\([a-z]*\):.*## \(.*\)/make \1|\2/p' Makefile | awk -F'|' '{ printf "%-15s%s\n", $$1, $$2 }'
	@echo 'Pass arguments with ARGS, as in: make demo ARGS=--live'

demo: .venv/installed ## Watch the real bot and Claude Code in a sandbox, with no account or key
	@$(BIN)/wakeline demo $(ARGS)

install: .venv/installed ## Link the wakeline command into ~/.local/bin, or PREFIX/bin
	@mkdir -p "$(PREFIX)/bin" && ln -sf "$(CURDIR)/$(BIN)/wakeline" "$(PREFIX)/bin/wakeline"
	@case ":$$PATH:" in *":$(PREFIX)/bin:"*) ;; \
	    *) echo 'Add this to your shell profile:  export PATH="$(PREFIX)/bin:$$PATH"' ;; esac
	@echo 'Installed $(PREFIX)/bin/wakeline. Next: wakeline init'

run: .venv/installed ## Run the bot on your own Slack, after setting it up if need be
	@$(BIN)/wakeline run $(ARGS)

test: .venv/installed-dev ## Run the tests
	@# Without bytecode, each worker would compile every test again on every run.
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 5 --dist worksteal $(ARGS)

postgres: .venv/installed ## Install what a node needs to use PostgreSQL
	@$(INSTALL) --editable '.[postgres]'

coverage: .venv/installed-dev ## Measure the branch coverage of comms/ and queue/, which must be 95%
	$(BIN)/coverage run -m pytest tests/comms tests/queue tests/bot tests/test_promises.py $(ARGS)
	$(BIN)/coverage report

codex: ## Install the Codex that some tests run, into build/codex (needs npm)
	npm install --prefix build/codex --ignore-scripts --no-audit --no-fund --no-save \
	    @agentclientprotocol/codex-acp@2.2.2 @openai/codex@0.160.1

lint: .venv/installed-dev ## Check style and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@# mypy names a package after its folder, so it is shown the checkout as `wakeline`.
	@mkdir -p build/typing && ln -sfn ../.. build/typing/wakeline
	$(BIN)/mypy --strict

bench: postgres ## Measure the bot beside a plain Bolt bot, against its targets
	@$(BIN)/python -m bench $(ARGS)

revision: .venv/installed-dev ## Rewrite the store's newest migration from queue/tables.py
	@$(BIN)/python -m wakeline.queue.migrations $(ARGS)
	@$(BIN)/ruff format --quiet queue/migrations

soak: .venv/installed ## Put the bot through 2,000 messages and over 200 random faults (Linux)
	@$(BIN)/python -m bench.soak $(ARGS)

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo 'Installing wakeline and Claude Code into .venv'
	@$(INSTALL) --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	@echo 'Installing the development tools into .venv'
	@$(INSTALL) --editable '.[dev]'
	@touch $@

$(BIN)/pip:
	@for python in $(PYTHON); do \
	    "$$python" -c '$(SUITABLE)' >/dev/null 2>&1 && exec "$$python" -m venv .venv; \
	done; \
	printf '%s\n' >&2 \
	    'wakeline needs Python 3.11 or newer, with venv. Tried: $(PYTHON)' \
	    '  Debian 12+, Ubuntu 24.04+:  sudo apt install python3-venv' \
	    '  Fedora:                     sudo dnf install python3' \
	    '  macOS:                      brew install python' \
	    '  Anywhere:                   https://www.python.org/downloads/' \
	    'Then run make again, with PYTHON=/path/to/python if it is not on your PATH.'; \
	exit 1
