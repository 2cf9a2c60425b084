PYTHON ?= python3
NEWEST_PYTHON ?= python3.13
BIN := .venv/bin
INSTALLED := .venv/.installed
NEWEST := .venv-newest
WINDOWS := .venv-windows
ARM := .venv-arm
PEERS := .venv-peers
FIRST_RELEASE := 10a2c19
DEMO_MINUTES ?= 1

PYTEST := -m pytest --numprocesses=2 --dist=loadfile
# Pictures, video and reruns: what depends most on the system and on the libraries' versions.
FILE_TESTS := tests/media tests/jobs tests/formats/test_outputs.py
KERNEL_TESTS := $(addprefix tests/inference/backends/winograd/test_,kernel.py machine_code.py runner.py)

.PHONY: install install-torch test test-slow test-newest test-windows test-arm lint demo \
	check-wheel app bench gpu-check reproduce needs-data

install: $(INSTALLED)

$(INSTALLED): pyproject.toml setup.py
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "srtf needs Python 3.11 or newer: make PYTHON=python3.11 ...")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev,export]"
	touch $@

# For the slow tests of spandrel's models. Unpinned, torchvision would replace a CPU build of PyTorch.
install-torch: install
	$(BIN)/python -m pip install --quiet torch==2.13.0 torchvision==0.28.0 --editable ".[torch]"

app: install
	$(BIN)/srtf app

test: install
	$(BIN)/python $(PYTEST) -m "not slow"

test-slow: install
	$(BIN)/python $(PYTEST) -m slow

test-newest: $(NEWEST)/.installed
	$(NEWEST)/bin/python $(PYTEST) $(FILE_TESTS)

test-windows: $(WINDOWS)/.installed
	scripts/windows_python.sh $(PYTEST) -m "not slow" $(FILE_TESTS) tests/test_windows.py $(KERNEL_TESTS)

test-arm: $(ARM)/.installed
	scripts/arm_python.sh -m pytest -m "not slow" $(KERNEL_TESTS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

demo: install
	$(BIN)/python scripts/demo_images.py data/demo
	$(BIN)/srtf train --preset=efficient_cpu --train_data=data/demo/train --train_dir=runs/demo \
		--val_fraction=0.1 --val_every=500 --preview_every=500 --max_minutes=$(DEMO_MINUTES)
	$(BIN)/srtf evaluate --model=runs/demo --data=data/demo/test --pictures=runs/demo/pictures
	@echo
	@echo "Side by side: runs/demo/pictures/astronaut.png.compare.png"
	@echo "The run:      $(BIN)/tensorboard --logdir=runs/demo"

check-wheel:
	PYTHON=$(PYTHON) scripts/check_install.sh wheel

bench: needs-data install $(PEERS)/.installed
	$(BIN)/python benchmarks/speed.py "$(SRTF_DATA)" $(PEERS)/bin/python $(BENCH_FLAGS)

gpu-check: install
	$(BIN)/python benchmarks/gpu_check.py $(GPU_CHECK_FLAGS)

reproduce: needs-data install
	$(BIN)/python benchmarks/reproduce.py "$(SRTF_DATA)"

needs-data:
	@test -d "$(SRTF_DATA)" || { echo "Set SRTF_DATA to the folder that data/README.md describes."; exit 2; }

$(NEWEST)/.installed: pyproject.toml setup.py
	test -x $(NEWEST)/bin/python || $(NEWEST_PYTHON) -m venv $(NEWEST)
	$(NEWEST)/bin/python -m pip install --quiet --no-compile --editable ".[test]"
	touch $@

$(WINDOWS)/.installed: pyproject.toml scripts/windows_python.sh | install
	PYTHON=$(BIN)/python scripts/windows_python.sh install
	touch $@

$(ARM)/.installed: pyproject.toml scripts/arm_python.sh | install
	PYTHON=$(BIN)/python scripts/arm_python.sh install
	touch $@

$(PEERS)/.installed: benchmarks/peers/requirements.txt
	test -x $(PEERS)/bin/python || $(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --requirement $<
	$(PEERS)/bin/python -m pip install --quiet --no-deps ncnn  # It would bring a second OpenCV.
	$(BIN)/python -m pip install --quiet --upgrade --target=$(PEERS)/release cachetools
	git archive $(FIRST_RELEASE) srtf | tar -x -C $(PEERS)/release
	touch $@
