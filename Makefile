# Each target installs what it needs: Python packages into .venv, programs by scripts/need.
SHELL := /bin/bash
export PATH := $(CURDIR)/.venv/bin:$(PATH):$(CURDIR)/.tools/bin:/usr/sbin
PYTEST := .venv/bin/python -m pytest

.PHONY: run test lint format install postgres test-s3 test-fuzz test-packaging

run: install postgres
	.venv/bin/comfy-apps serve $(ARGS)

test: install postgres
	$(PYTEST) -n 2 $(ARGS)

test-s3: install postgres
	scripts/need weed
	$(PYTEST) -m s3 $(ARGS)

test-fuzz: install postgres
	$(PYTEST) -m fuzz $(ARGS)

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
