PYTHON ?= python3.15
BIN := .venv/bin
OPENCL_PACKAGES := pocl-opencl-icd ocl-icd-opencl-dev opencl-c-headers clang-19 libclc-19
BROWSER_PACKAGES := chromium chromium-driver

.PHONY: demo install test lint outside system-packages warm compiler

demo: install
	@echo "A first run compiles the emulator and the simulator; later runs reuse them."
	$(BIN)/synth shrink workloads/matmul_tiled.cu -o mini -- 512

install: compiler .venv/installed

test: compiler system-packages lint warm
	$(BIN)/pytest -n 2 --ignore=tests/outside $(PYTEST_FLAGS)

lint: .venv/installed-for-tests
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# These tests change folder, so they need whole paths.
outside: compiler .venv/installed-for-tests
	@test -n "$(NVCC11)$(NVCC12)$(GPGPUSIM)$(ACCELSIM)$(PROGRAMS)" || { \
	  echo "Give at least one path: make outside NVCC11=... NVCC12=... GPGPUSIM=... ACCELSIM=... PROGRAMS=..." >&2; \
	  exit 2; }
	$(foreach name,NVCC11 NVCC12 GPGPUSIM ACCELSIM PROGRAMS,$(name)="$(abspath $(patsubst ~/%,$(HOME)/%,$($(name))))") \
	  $(BIN)/pytest tests/outside $(PYTEST_FLAGS)

# Otherwise both test workers would compile the same code.
warm: compiler .venv/installed-for-tests
	$(BIN)/python -c 'import synth; synth.shrink("workloads/spmv.cu", "build/warm", args=["1500"])'

compiler:
	@command -v g++ >/dev/null || { \
	  echo "g++ is missing, and nvcc needs it. On Debian or Ubuntu: apt install g++" >&2; exit 1; }

# Each group is installed alone, since a distribution may lack the other.
system-packages:
	@$(call apt-install,$(OPENCL_PACKAGES),OpenCL)
	@$(call apt-install,$(BROWSER_PACKAGES),Chromium)

apt-install = test "$$(dpkg-query -W -f '$${db:Status-Status}\n' $(1) 2>/dev/null \
	  | grep -cx installed)" = $(words $(1)) && exit; \
	test "$$(id -u)" = 0 || sudo="sudo -n"; \
	$$sudo apt-get --version >/dev/null 2>&1 && $$sudo apt-get update -qq && \
	  $$sudo env DEBIAN_FRONTEND=noninteractive \
	    apt-get install -qq --no-install-recommends $(1) || \
	  echo "Could not install $(1). Without $(2), its tests are skipped." >&2

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15))' 2>/dev/null || { \
	  echo "Python 3.15 is missing. Install it, or name it: make PYTHON=/path/to/python3.15" >&2; \
	  exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-for-tests: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[test]'
	@touch $@ .venv/installed
