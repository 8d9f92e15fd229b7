PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

BENCHMARKS := absorption accuracy confounding coverage derived glm iv memory panels real_data \
	restrictions speed

.PHONY: demo test test-kernels lint docs wheel figure $(BENCHMARKS)

demo: $(VENV)/with-gridge
	@$(BIN)/python docs/demo.py

test: $(VENV)/with-test
	$(BIN)/python -m pytest -q -n auto

# Rounding differs between OpenBLAS's kernels. SkylakeX needs a processor with AVX-512.
test-kernels: $(VENV)/with-test
	for kernel in Haswell SkylakeX Sandybridge; do \
		OPENBLAS_CORETYPE=$$kernel $(BIN)/python -m pytest -q -n auto || exit 1; done

lint: $(VENV)/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy gridge

# The examples write files, so they run in the build directory.
docs: $(VENV)/with-docs
	$(BIN)/sphinx-build -q -W docs docs/_build/html
	cd docs/_build && MPLBACKEND=Agg $(BIN)/python -m doctest -o NORMALIZE_WHITESPACE -o ELLIPSIS \
		../../README.rst ../*.rst

# Builds a wheel, and runs the demo from it in an environment that has nothing else.
wheel:
	rm -rf build dist
	$(PYTHON) -m venv --clear .venv-wheel
	.venv-wheel/bin/python -m pip wheel -q --no-deps -w dist .
	.venv-wheel/bin/python -m pip install -q dist/*.whl
	.venv-wheel/bin/python -I docs/demo.py

figure: docs
	cp docs/_build/event-study.png docs

# CASES holds the module's arguments, as in `make speed CASES=wide` or `make iv CASES=time`.
# Where the two variables are set, they keep OpenBLAS from its fastest kernels.
$(BENCHMARKS): $(VENV)/with-benchmarks
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks.$@ $(CASES)

$(VENV)/with-gridge: setup.cfg
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install -q -e .
	@touch $@

$(VENV)/with-%: $(VENV)/with-gridge
	$(BIN)/python -m pip install -q -e ".[$*]"
	@touch $@
