# Each target installs what it needs: Python packages into .venv, programs by scripts/need.
SHELL := /bin/bash
export PATH := $(CURDIR)/.venv/bin:$(PATH):$(CURDIR)/.tools/bin:/usr/sbin
PYTEST := .venv/bin/python -m pytest

.PHONY: run test lint format install postgres test-corpus test-s3 test-fuzz test-packaging test-deploy test-release test-browser test-comfyui node-pack bench bench-release

run: install postgres
	.venv/bin/comfy-apps serve $(ARGS)

test: install postgres
	$(PYTEST) -n 2 $(ARGS)

test-corpus: install postgres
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
	scripts/need chromium axe-core
	scripts/comfyui install
	$(PYTEST) -m comfyui $(ARGS)

test-release: install postgres
	scripts/release
	$(PYTEST) -m release $(ARGS)

node-pack: install
	.venv/bin/comfy-apps node-pack --zip dist/comfy-apps-node-pack.zip

test-deploy: install postgres
	scripts/need weed caddy docker-compose
	$(PYTEST) -m 'deploy or faults' $(ARGS)

bench: install postgres
	@scripts/need wrk weed
	@.venv/bin/python -m benchmarks $(ARGS)

bench-release: install postgres
	@scripts/need wrk
	@scripts/release
	@.venv/bin/python -m benchmarks.compare $(ARGS)

test-packaging: install postgres
	$(PYTEST) -m packaging $(ARGS)

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --strict
	.venv/bin/lint-imports --no-cache

format: install
	.venv/bin/ruff check --fix .
	.venv/bin/ruff format .

install:
	@scripts/need uv
	uv sync --locked --quiet --compile-bytecode

postgres: install
	@scripts/need postgres
