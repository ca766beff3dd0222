PYTHON ?= python3
GPU_PYTHON ?= 3.12
VENV ?= .venv
BIN := $(VENV)/bin
# The bindings' major version follows the driver's. The simulator takes either.
CUDA ?= $(shell nvidia-smi 2>/dev/null | grep -Eq 'CUDA[A-Z ]* Version *: *13' && echo 13 || echo 12)
INSTALL = $(BIN)/python -m pip install -q --disable-pip-version-check
SOURCES := pyproject.toml CMakeLists.txt $(shell find native -type f)

.PHONY: install repro test lint check-headers components test-integration wheels gpu-check bench

install: $(VENV)/.installed

$(VENV)/.installed: $(SOURCES)
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(INSTALL) -e '.[cu$(CUDA),dev]'
	touch $@

repro: install
	$(BIN)/python -m repro.tp_hang --gpus 4 $(ARGS)

test: install
	$(BIN)/python -m pytest -q -n 3 $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

check-headers: install
	$(BIN)/python native/sim/check_headers.py

components: $(VENV)/.integration
	tests/integration/install.sh

$(VENV)/.integration: $(VENV)/.installed
	$(INSTALL) -e '.[integration]'
	touch $@

test-integration: components
	$(BIN)/python -m pytest -q tests/integration $(ARGS)

# For a GPU machine with no network, whose Python has CuPy, cuda-bindings, NumPy, Jinja2,
# nvidia-ml-py, CMake and scikit-build-core: run this elsewhere, and take the folder along.
wheels:
	$(PYTHON) -m pip download -q --no-deps --only-binary=:all: --python-version $(GPU_PYTHON) \
		$(patsubst %,--platform manylinux%_x86_64,_2_28 _2_24 2014 1) -d .wheels \
		cuda-pathfinder msgspec nvmath-python py-spy pystack

ifeq ($(wildcard .wheels),)
gpu-check: install
	$(BIN)/python -m repro.gpu_check --out results/real $(ARGS)
else
gpu-check:
	$(PYTHON) -m pip install -q --no-index --no-deps --no-build-isolation --upgrade \
		--target build/site . .wheels/*.whl
	PYTHONPATH="$(CURDIR)/build/site" PATH="$(CURDIR)/build/site/bin:$$PATH" \
		$(PYTHON) -m repro.gpu_check --out results/real $(ARGS)
endif

bench: components
	$(BIN)/python -m tests.benchmarks $(ARGS)
