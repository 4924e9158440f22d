# Every target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
CPP := $(shell find cpp -type f)

.PHONY: build demo test lint format bench release-check clean
.PHONY: instructions package soak fuzz test-oldest test-clang test-address test-thread wheels platforms
build: .venv/built

demo: build
	$(BIN)/python examples/demo.py

OTHER_INSTRUCTION_SETS := import covary; info = covary.build_info(); \
	print(*(name for name in info['instruction_sets'] if name != info['instruction_set']))

# The whole suite, then the tests of the core again on each other instruction set that this CPU has.
test: build .venv/group-test
	$(BIN)/python -m pytest
	others=$$($(BIN)/python -c "$(OTHER_INSTRUCTION_SETS)") || exit 1; \
	for isa in $$others; do \
		COVARY_ISA=$$isa $(BIN)/python -m pytest -m "not slow and not python_only" || exit 1; \
	done

# What .ci/run leaves out. The checks run one at a time, since some measure their process. Needs clang++ and objdump.
release-check:
	for check in test-oldest instructions package soak test-clang test-thread wheels platforms; do \
		CI=true SKBUILD_CMAKE_DEFINE=COVARY_WERROR=ON $(MAKE) $$check || exit 1; \
	done

# The tests of the core on a build by Clang; under AddressSanitizer and UBSan; and the threaded ones under ThreadSanitizer.
test-clang test-address test-thread: test-%: build .venv/group-test
	.ci/variant $* $(ARGS)

# The tests with every dependency at its lower bound.
test-oldest: build
	.ci/oldest $(ARGS)

instructions: build
	$(BIN)/python .ci/check_instructions.py build/_core*.so

package: .venv/group-build
	.ci/package

wheels: .venv/group-build
	.ci/wheels $(ARGS)

# Cross-compiles the core for macOS, Windows and Arm Linux, and runs its C++ tests under Wine and qemu.
platforms: .venv/group-build
	.ci/platforms $(ARGS)

soak: build .venv/group-test
	$(BIN)/python -m pytest -m slow

# Each run has a new seed, and 20 times the cases that `make test` has.
fuzz: build .venv/group-test
	FUZZ_SEED=$${FUZZ_SEED:-$$(date +%s)} FUZZ_SCALE=$${FUZZ_SCALE:-20} $(BIN)/python -m pytest tests/test_fuzz_*.py

lint: build .venv/group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	@$(BIN)/clang-format --dry-run --Werror $(CPP) examples/cpp/*.cpp

format: .venv/group-lint
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .
	@$(BIN)/clang-format -i $(CPP) examples/cpp/*.cpp

bench: build .venv/group-bench
	$(BIN)/python -m pytest benchmarks -q --disable-warnings --benchmark-columns=median,iqr,rounds $(ARGS)

clean:
	rm -rf .venv build build-cpp

.venv/created:
	$(PYTHON) -m venv .venv
	$(PIP) "pip>=25.1"
	touch $@

.PRECIOUS: .venv/group-%
.venv/group-%: pyproject.toml .venv/created
	$(PIP) --group $*
	touch $@

.venv/built: $(CPP) CMakeLists.txt .venv/group-build
	PATH="$(CURDIR)/$(BIN):$$PATH" $(PIP) --no-build-isolation --editable ".[all]" \
		--config-settings=build-dir=build --config-settings=cmake.define.COVARY_WERROR=$(if $(CI),ON,OFF)
	touch $@
