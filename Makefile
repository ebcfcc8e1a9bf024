PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# Between them, these must call every kernel and check its results.
KERNEL_TESTS := $(foreach name,direct jit limited measure nearest sparse sparse_columns strategies,tests/backends/cpu/test_$(name).py) \
	tests/search tests/core/test_sampling.py tests/estimators/test_variants.py

.PHONY: demo test test-recompiled test-arm64 test-arm64-kernels test-windows lint bench

demo: $(VENV)/has-centroidal
	$(BIN)/centroidal fit examples/penguins.csv -k 3 --describe species,sex

test: $(VENV)/has-dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile -m "not recompiles"

test-recompiled: $(VENV)/has-dev
	$(BIN)/pytest -q -m recompiles

test-arm64:
	$(PYTHON) tools/emulate.py arm64 -m pytest -q -rfEs $(TESTS)

test-arm64-kernels:
	$(PYTHON) tools/emulate.py arm64 -m pytest -q -rfEs -p no:cacheprovider --every-kernel $(KERNEL_TESTS)

test-windows:
	$(PYTHON) tools/emulate.py windows -m pytest -q -rfEs $(TESTS)

lint: $(VENV)/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/has-bench
	$(BIN)/python benchmarks/race.py

$(VENV)/has-centroidal: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/has-%: $(VENV)/has-centroidal
	$(BIN)/python -m pip install --quiet --editable '.[dask,$*]'
	touch $@
