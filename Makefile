PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
DEMO_MINUTES ?= 1

.PHONY: install test lint demo

install: $(INSTALLED)

$(INSTALLED): pyproject.toml setup.py
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "srtf needs Python 3.11 or newer: make PYTHON=python3.11 ...")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev,perceptual]'
	touch $@

test: install
	$(BIN)/python -m pytest --numprocesses=2 --dist=loadfile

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
