# Needs only make, a C compiler, and Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
FUZZ_SEED ?= 1
FUZZ_SCALE ?= 20

# NumPy would start a thread for each core in every process, for work that we never give it.
IN_VENV = PATH="$(abspath $(VENV))/bin:$$PATH" OPENBLAS_NUM_THREADS=1
INSTALL = "$(VENV)/bin/python" -m pip install --quiet --disable-pip-version-check
# What the installed package is compiled from.
BUILT_FROM = pyproject.toml constraints.txt hatch_build.py \
	$(shell find rankshard/kernels -name '*.py' -o -name '*.pxd')

.PHONY: demo test quick fuzz lint sanitize stubs lock clean

demo: $(VENV)/installed-runtime
	$(IN_VENV) rankshard demo

test: $(VENV)/installed-dev
	$(IN_VENV) python scripts/fetch_servers.py
	@# The tests start hundreds of processes, and Python may be set to keep no bytecode itself.
	$(IN_VENV) python -m compileall -q rankshard coordinator gateway bench chaos harness
	$(IN_VENV) sh scripts/test.sh

# The tests that start no server.
quick: lint
	$(IN_VENV) pytest --quiet --numprocesses 2 $(addprefix tests/, model index kernels read runtime \
		shard coordinator gateway ledger/test_renaming.py cli/test_reading_files.py \
		cli/test_reading_values.py cli/test_sending_rows.py chaos/test_checker.py \
		chaos/test_checker_rules.py chaos/test_model.py)

fuzz: $(VENV)/installed-dev
	$(IN_VENV) FUZZ_SEED=$(FUZZ_SEED) FUZZ_SCALE=$(FUZZ_SCALE) pytest --timeout 3600 tests/fuzz

lint: $(VENV)/installed-dev
	@! grep -nvE '^(#[^/]*|[A-Za-z0-9._-]+==[A-Za-z0-9.!]+)$$' constraints.txt || \
		{ echo "constraints.txt may hold only name==version: no index, URL or path." >&2; exit 1; }
	$(IN_VENV) ruff check
	$(IN_VENV) ruff format --check
	$(IN_VENV) mypy
	$(IN_VENV) lint-imports
	$(IN_VENV) sh scripts/stubs.sh --check

sanitize: $(VENV)/installed-dev
	$(IN_VENV) sh scripts/sanitize.sh

stubs: $(VENV)/installed-dev
	$(IN_VENV) sh scripts/stubs.sh

# Resolves in an empty environment, so that nothing installed by hand is recorded.
lock:
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(PYTHON) -m venv "$$scratch"; \
	"$$scratch/bin/python" -m pip install --quiet --editable '.[dev]'; \
	echo "# The versions that the tests run on. Written by 'make lock'." > "$$scratch/pins"; \
	"$$scratch/bin/python" -m pip freeze --exclude-editable >> "$$scratch/pins"; \
	cp "$$scratch/pins" constraints.txt

clean:
	rm -rf "$(VENV)" .servers dist .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache
	find rankshard/kernels -name '*.so' -delete
	find . -name __pycache__ -type d -prune -exec rm -rf {} +

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "rankshard needs Python 3.11 or later: try 'make PYTHON=python3.11'." >&2; exit 1; }
	$(PYTHON) -m venv "$(VENV)" || { rm -f "$@"; exit 1; }

$(VENV)/installed-runtime: $(BUILT_FROM) | $(VENV)/pyvenv.cfg
	@$(PYTHON) scripts/check_compiler.py
	$(INSTALL) --constraint constraints.txt --editable .
	@touch "$@"

$(VENV)/installed-dev: $(BUILT_FROM) | $(VENV)/pyvenv.cfg
	@$(PYTHON) scripts/check_compiler.py
	$(INSTALL) --constraint constraints.txt --editable '.[dev]'
	@touch "$@" "$(VENV)/installed-runtime"
