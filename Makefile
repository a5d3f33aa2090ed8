# Every target sets up what it needs, in .venv.
PYTHON ?= python3
BIN := .venv/bin
# Python compiles the few modules that are used, and a second install reuses the kernels' objects.
PIP := SKBUILD_BUILD_DIR=build/kernels $(BIN)/python -m pip install --quiet --no-compile
unexport PYTHONDONTWRITEBYTECODE
TORCH := torch==2.13.0
KERNELS := $(wildcard kernels/*.* kernels/sets/* kernels/vector/*)

.PHONY: demo browser test test-large lint sanitize emulate arm ports benchmark clean

demo: .venv/installed
	$(BIN)/crosshead classify "A warm, funny film." "Two hours that I will never get back."
	$(BIN)/crosshead translate --to de "The house is small."

# For the tests of the pages, which are skipped without these. On Debian, as root, with micromamba.
browser:
	command -v chromedriver && command -v chromium-headless-shell && command -v firefox-esr && \
		command -v npm || { apt-get update -qq && \
		DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
		chromium chromium-driver chromium-headless-shell firefox-esr $$(command -v npm >/dev/null || echo npm); }
	command -v geckodriver || test -x build/gecko/bin/geckodriver || \
		micromamba create --quiet --yes --prefix "$$PWD/build/gecko" --channel conda-forge geckodriver
	npm install --silent --no-save --prefix build/axe axe-core@4.14.1

# Two processes, whose idle threads sleep so as not to take each other's cores.
test: .venv/installed-test
	CUDA_VISIBLE_DEVICES= OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(BIN)/pytest -q -n 2 --dist loadgroup

# Parity on the larger checkpoints (about 12 GB more to download), and more pairings of options.
test-large: .venv/installed-test
	CUDA_VISIBLE_DEVICES= $(BIN)/pytest -q -m large
	.ci/installs all

lint: .venv/installed-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

# The kernels against exact arithmetic, under AddressSanitizer and UndefinedBehaviorSanitizer.
sanitize:
	cmake -S kernels -B build/sanitize --log-level=WARNING \
		-DCMAKE_CXX_FLAGS="-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all"
	cmake --build build/sanitize --parallel 2
	build/sanitize/check

# The AVX-512 kernels on an emulated processor. kernels/tests/emulate.sh lists the packages needed.
emulate:
	cmake -S kernels -B build/emulate --log-level=WARNING \
		-DCMAKE_BUILD_TYPE=Release -DCMAKE_EXE_LINKER_FLAGS=-static
	cmake --build build/emulate --parallel 2
	kernels/tests/emulate.sh build/emulate/check avx512_vnni avx512

# The same program on other platforms. kernels/tests/ports.sh lists the packages needed.
arm:
	kernels/tests/ports.sh arm

ports: arm
	for port in windows macos standard; do kernels/tests/ports.sh $$port || exit 1; done

# make benchmark DATA=folder; docs/speed.md says what the folder holds.
benchmark: .venv/installed-benchmark
	$(BIN)/python -m benchmarks.speed $(DATA) --chart docs/pictures/speed.svg
	$(BIN)/python -m benchmarks.divergence $(DATA)
	$(BIN)/python -m benchmarks.startup
	$(BIN)/python -m benchmarks.kernel

clean:
	rm -rf .venv build

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml $(KERNELS) | $(BIN)/python
	$(PIP) $(TORCH) --editable .
	touch $@

.venv/installed-%: pyproject.toml $(KERNELS) | $(BIN)/python
	$(PIP) $(TORCH) --editable ".[$*]"
	touch .venv/installed $@
