PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
PORT ?= 8501
BIN := $(VENV)/bin

.PHONY: setup demo test lint

setup: $(VENV)/.runtime

$(VENV)/.runtime: setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[serve]"
	touch $@

# Only tensorflow-serving-api's protos are used; its requirements would pin TensorFlow.
$(VENV)/.test: $(VENV)/.runtime
	$(BIN)/python -m pip install --quiet --editable ".[test]"
	$(BIN)/python -m pip install --quiet --no-deps tensorflow-serving-api
	touch $@

demo: $(VENV)/.runtime
	$(BIN)/python -m cpn_tf.export --model=cpn-fast --export_dir=out/demo-model
	$(BIN)/python -m cpn_tf.serve --model_name=demo --model_base_path=out/demo-model --rest_api_port=$(PORT) & \
	trap "kill $$! && wait" EXIT; \
	$(BIN)/python -m cpn_tf.client cpn_tf/sample.jpg --url=http://127.0.0.1:$(PORT) --model_name=demo \
		--wait=120 --output_dir=out > out/sample.json
	@echo "The annotated picture is out/sample.jpg, and its boxes are in out/sample.json"

test: $(VENV)/.test
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadgroup

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
