PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PORT ?= 8443
METRICS_PORT ?= 8080

.PHONY: help docs bench manifests run demo test test-node lint golden image requirements

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 14

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

run: $(INSTALLED) ## Serve on loopback, with no cluster
	@printf '\nIn another terminal, send it a GPU pod (the patch in the answer is base64):\n\n'
	@printf '  curl -sS --cacert %s -H Content-Type:application/json -d @%s https://localhost:%s/mutate\n\n' \
		"'$(CURDIR)/certs/ca.crt'" "'$(CURDIR)/examples/review.json'" $(PORT)
	@$(BIN)/gpu-admission serve --port $(PORT) --metrics-port $(METRICS_PORT) --write-ca-file certs/ca.crt

demo: $(INSTALLED) ## Show what becomes of the example pods, on a throwaway API server
	@$(BIN)/python -m tests.demo

test: $(INSTALLED) ## Unit tests, and tests on a real API server
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

test-node: $(INSTALLED) ## The image and chart on a real kubelet; needs root
	$(BIN)/pytest tests/node

lint: $(INSTALLED) ## ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict webhook
	$(BIN)/lint-imports

manifests: $(INSTALLED) ## Regenerate the values schema and the plain installs from the chart
	$(BIN)/python -m manifests.generate

bench: $(INSTALLED) ## Speed and memory against their targets; BENCH=name picks some
	$(BIN)/python -m bench $(BENCH)

docs: $(INSTALLED) ## Regenerate docs/codes.md from the source
	$(BIN)/python -m docs.generate

golden: $(INSTALLED) ## Rewrite the golden files' expectations; read the diff
	UPDATE_GOLDEN=1 $(BIN)/pytest -q tests/unit/policy/test_golden.py

VERSION = $(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' webhook/__init__.py)
IMAGE ?= localhost/gpu-admission$(if $(filter probe,$(TARGET)),-probe):$(VERSION)
BUILDER ?= $(shell for tool in docker podman buildah; do $$tool info >/dev/null 2>&1 && echo $$tool && break; done)

image: ## Build the image; takes IMAGE, TARGET=probe, BASE and BUILDER
	$(or $(BUILDER),$(error no image builder works here: `info` failed for docker, podman and buildah)) build \
		--tag $(IMAGE) $(if $(TARGET),--target $(TARGET)) $(if $(BASE),--build-arg BASE=$(BASE)) .

PIN = $(BIN)/uv pip compile --quiet --upgrade --generate-hashes --universal --python-version 3.11 \
	--custom-compile-command 'make requirements'

requirements: $(INSTALLED) ## Pin the image's dependencies to their newest versions, by hash
	$(PIN) pyproject.toml --output-file requirements.txt
	$(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")' \
		| $(PIN) --no-annotate - --output-file requirements-build.txt
