# Each target installs what it needs: Python packages into .venv, programs by scripts/need.
SHELL := /bin/bash
export PATH := $(CURDIR)/.venv/bin:$(PATH):$(CURDIR)/.tools/bin:/usr/sbin
# The tests start Python hundreds of times, and each start would compile the project anew.
unexport PYTHONDONTWRITEBYTECODE
PYTEST := .venv/bin/python -m pytest
NEW_FRONTEND := 1.62.3
export TEST_MANAGER ?= 4.2.2

.PHONY: run test lint format messages wishes docs install postgres test-long test-corpus test-s3 test-fuzz test-packaging test-deploy test-browser test-comfyui test-manager test-new-frontend test-windows test-tools node-pack bench bench-worker bench-tiers bench-download bench-batch bench-startup bench-sync bench-templates

run: install postgres
	.venv/bin/comfy-apps serve $(ARGS)

test: install postgres
	$(PYTEST) -n 2 $(ARGS)

test-long: install postgres
	$(PYTEST) -n 2 -m long $(ARGS)

test-corpus: install postgres
	scripts/need templates
	$(PYTEST) -n 2 -m 'corpus and not comfyui' $(ARGS)

test-s3: install postgres
	scripts/need weed
	$(PYTEST) -m s3 $(ARGS)

test-fuzz: install postgres
	$(PYTEST) -m fuzz $(ARGS)

test-browser: install postgres
	scripts/need chromium axe-core
	$(PYTEST) -m browser $(ARGS)

test-comfyui: install postgres
	scripts/need chromium axe-core caddy
	scripts/comfyui install
	$(PYTEST) -m comfyui --ignore tests/local/test_manager.py $(ARGS)

test-manager: install
	scripts/comfyui install
	scripts/comfyui manager $(TEST_MANAGER)
	$(PYTEST) -m comfyui tests/local/test_manager.py -k 'not legacy' $(ARGS)

test-new-frontend: install postgres
	scripts/need chromium axe-core
	scripts/comfyui install
	scripts/comfyui frontend $(NEW_FRONTEND)
	TEST_FRONTEND=$(NEW_FRONTEND) $(PYTEST) -m comfyui tests/nodepack/test_tab*.py $(ARGS)

test-windows: install postgres
	scripts/comfyui install
	scripts/windows-python install
	$(PYTEST) -n 2 --dist loadfile -m windows $(ARGS)

test-tools: install postgres
	scripts/need chromium axe-core weed caddy docker-compose pgbouncer nginx python3.10
	scripts/comfyui install
	scripts/comfyui manager $(TEST_MANAGER)
	scripts/comfyui frontend $(NEW_FRONTEND)

node-pack: install
	.venv/bin/comfy-apps node-pack --zip dist/comfy-apps-node-pack.zip

test-deploy: install postgres
	scripts/need weed caddy docker-compose pgbouncer nginx chromium
	$(PYTEST) -m 'deploy or faults' $(ARGS)

bench: install postgres
	@scripts/need wrk weed
	@.venv/bin/python -m benchmarks $(ARGS)

bench-worker: install postgres
	@scripts/need wrk
	@.venv/bin/python -m benchmarks.worker $(ARGS)

bench-tiers: install postgres
	@scripts/need wrk nginx
	@.venv/bin/python -m benchmarks.tiers $(ARGS)

bench-download: install
	@.venv/bin/python -m benchmarks.download

bench-batch: install
	@scripts/comfyui install
	@.venv/bin/python -m benchmarks.batch
	@.venv/bin/python -m benchmarks.history

bench-startup: install
	@.venv/bin/python -m benchmarks.startup

bench-sync: install
	@scripts/comfyui install
	@.venv/bin/python -m benchmarks.sync

bench-templates: install postgres
	@scripts/need templates
	@scripts/comfyui install
	@.venv/bin/python -m benchmarks.templates .tools/templates/comfyui_workflow_templates_json/templates $(ARGS)

test-packaging: install postgres
	scripts/need python3.10
	$(PYTEST) -m packaging $(ARGS)

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --strict
	.venv/bin/lint-imports --no-cache
	@scripts/need biome tsc
	.tools/bin/biome ci --error-on-warnings
	.tools/bin/tsc

format: install
	.venv/bin/ruff check --fix .
	.venv/bin/ruff format .
	@scripts/need biome
	.tools/bin/biome check --write

messages: install
	mkdir -p dist
	.venv/bin/pybabel -q extract -F pyproject.toml --no-location --project comfy-app-registry -o dist/messages.pot registry/web
	for file in registry/web/locales/*.po; do \
	  .venv/bin/pybabel -q update -i dist/messages.pot -o $$file -l $$(basename $$file .po) \
	    --width 120 --ignore-obsolete --ignore-pot-creation-date || exit; \
	done

# It fetches PyTorch and an embedding model, which only the training needs.
wishes: install
	uv run --with sentence-transformers --with scikit-learn --with wordfreq scripts/wishes/train.py

docs: install
	.venv/bin/python scripts/reference.py

install:
	@scripts/need uv
	uv sync --locked --quiet --compile-bytecode

postgres: install
	@scripts/need postgres
