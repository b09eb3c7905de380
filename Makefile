# `make build` needs only Rust and a C compiler. The other targets install what they lack.

CARGO ?= cargo
BUILT := $(or $(CARGO_TARGET_DIR),target)
RANKLE := $(BUILT)/release/rankle
VENV := target/venv
PYTHON_LINTERS := ruff==0.17.8 mypy==2.5.0
PYTHON_STUBS := pandas-stubs==3.1.2.261202 pyarrow-stubs==20.0.0.20260819
# The headers of CUDA and NVTX, and the compilers and CUPTI of CUDA 12 and 13. They need no GPU.
CUDA_PACKAGES := nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88 nvidia-nvtx==13.0.85 \
	nvidia-cuda-nvrtc==13.0.88 nvidia-cuda-nvrtc-cu12==12.9.86 \
	nvidia-cuda-cupti==13.0.85 nvidia-cuda-cupti-cu12==12.9.79

# Open MPI refuses to run as root without these, and root is usual in a container.
ifeq ($(shell id -u),0)
export OMPI_ALLOW_RUN_AS_ROOT := 1
export OMPI_ALLOW_RUN_AS_ROOT_CONFIRM := 1
endif

.PHONY: build archive wheel demo test test-programs test-mpi5 gpu-check lint bench fuzz
.PHONY: check-install check-debian check-programs check-slurm
.NOTPARALLEL:

build:
	$(CARGO) build --release --locked --package rankle

archive: build
	scripts/make-archive.sh $(RANKLE) target/dist

wheel:
	@scripts/install-python-packages.sh $(VENV) pip
	$(VENV)/bin/pip wheel --disable-pip-version-check --no-deps --wheel-dir target/dist .

demo:
	@scripts/install-packages.sh demo
	@$(MAKE) --no-print-directory build
	$(RANKLE) demo

test:
	@scripts/install-packages.sh test page
	@$(MAKE) --no-print-directory test-programs
	@scripts/install-python-packages.sh $(VENV) $(CUDA_PACKAGES)
	$(CARGO) test --workspace --locked --no-fail-fast
	CARGO=$(CARGO) scripts/gpu-check.sh --emulated
	npm ci --no-audit --no-fund
	npm test

# Builds all that the tests run in one go, and puts the Python package together from it.
test-programs:
	@scripts/install-python-packages.sh $(VENV) mpi4py numpy pandas pyarrow perfetto
	@scripts/fetch-mpi4py-tests.sh $(VENV) target/mpi4py-tests
	$(CARGO) build --workspace --locked --lib --bins --tests --examples --features rankle-agent/portable
	scripts/copy-python-package.sh $(BUILT)/debug $(VENV)

# Installs by cargo, by the wheel and by the archive, and runs the demo from each.
check-install:
	@scripts/install-packages.sh install
	@$(MAKE) --no-print-directory archive wheel
	CARGO=$(CARGO) scripts/check-install.sh target/dist

# The README's two commands in a minimal Debian. It needs root.
check-debian:
	@scripts/install-packages.sh debian
	scripts/check-debian.sh

# Quantum ESPRESSO, GROMACS and NWChem through every command.
check-programs:
	@scripts/install-packages.sh programs
	@$(MAKE) --no-print-directory build
	tests/real/programs.sh $(RANKLE)

# A Slurm of one node, in namespaces of its own. It needs root.
check-slurm:
	@scripts/install-packages.sh slurm
	@$(MAKE) --no-print-directory build
	tests/real/slurm.sh $(RANKLE)

# The same end-to-end tests on Open MPI 5, MPICH 5 and the standard ABI.
test-mpi5: export RANKLE_TEST_MPICC := $(CURDIR)/target/mpi5/openmpi/bin/mpicc:$(CURDIR)/target/mpi5/mpich/bin/mpicc:$(CURDIR)/target/mpi5/mpich/bin/mpicc_abi
test-mpi5: export PATH := $(PATH):$(CURDIR)/target/mpi5/mpich/bin
test-mpi5:
	@scripts/install-mpi5.sh target/mpi5
	@scripts/install-packages.sh test
	@$(MAKE) --no-print-directory test-programs
	$(CARGO) test --locked -p rankle-mpi
	$(CARGO) test --locked -p rankle --test e2e

# All GPU tests and benchmarks. Without cargo it runs the bundle in target/gpu-check.
gpu-check:
	@CARGO=$(CARGO) scripts/gpu-check.sh

lint:
	@scripts/install-packages.sh lint
	@scripts/install-python-packages.sh $(VENV) $(PYTHON_LINTERS) $(PYTHON_STUBS) numpy
	$(CARGO) fmt --all --check
	$(CARGO) clippy --workspace --all-targets --locked -- -D warnings
	$(CARGO) clippy -p rankle-trace -p rankle-conv --locked -- -D warnings
	$(CARGO) clippy -p rankle-trace --all-targets --locked -- -D warnings
	$(CARGO) clippy -p rankle-agent --features portable --all-targets --locked -- -D warnings
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	shellcheck .ci/run scripts/*.sh tests/*.sh tests/real/*.sh examples/*/*.sh
	npm ci --no-audit --no-fund
	npm run lint
	npm run typecheck

# Ten minutes of one target: make fuzz FUZZ="600 read"
FUZZ ?= 60
fuzz:
	@scripts/install-packages.sh test
	@$(MAKE) --no-print-directory build
	scripts/fuzz.sh $(FUZZ)

# One part, with more repeats: make bench BENCH="calls --repeats 9"
bench:
	@scripts/install-packages.sh bench page
	npm ci --no-audit --no-fund
	@$(MAKE) --no-print-directory build
	python3 -m benchmarks --rankle $(RANKLE) $(BENCH)
