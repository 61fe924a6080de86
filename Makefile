# A thin layer over CMakePresets.json. docs/building.md describes each target.

PRESET ?= release
JOBS ?= $(shell nproc)
PEERS ?= $(or $(KIRSCH_PEERS),build/peers)
BUILD := build/$(PRESET)
PYTHON := build/venv/bin/python
TORCH_PYTHON ?= build/torch/bin/python
TORCH := $(if $(filter build/torch/%,$(TORCH_PYTHON)),build/torch/installed)

.PHONY: build configure demo test test-torch test-torch-operators test-long test-emulated test-arm64 test-peers wheel test-wheel test-browser fuzz lint format bench fit accuracy clean
.NOTPARALLEL:

build: configure
	cmake --build $(BUILD) -j $(JOBS) --target products

configure:
	@scripts/setup.sh libraries build
	cmake --preset $(PRESET) -DKIRSCH_PEERS=$(abspath $(PEERS)) --log-level=WARNING

demo: configure
	cmake --build $(BUILD) -j $(JOBS) --target kirsch
	$(BUILD)/kirsch schedule matmul 1024 1024 1024
	$(BUILD)/kirsch bench matmul 1024 1024 1024

test: configure
	@scripts/setup.sh test
	cmake --build $(BUILD) -j $(JOBS)
	ctest --preset $(PRESET) -j $(JOBS)

test-torch: build $(TORCH)
	PYTHONPATH=$(abspath $(BUILD))/python $(TORCH_PYTHON) -m pytest -q test/pytorch

test-torch-operators: build $(TORCH)
	PYTHONPATH=$(BUILD)/python KIRSCH_CACHE=off $(TORCH_PYTHON) test/pytorch/operator_samples.py $(ARGS)

# conda-forge has a PyTorch for CPUs alone. PyPI's comes with gigabytes of CUDA.
build/torch/installed: scripts/packages/torch.conda
	@scripts/setup.sh build bench
	$(PYTHON) scripts/install_conda.py build/torch $$(cat $<)
	$(TORCH_PYTHON) -m pip install --quiet --root-user-action=ignore expecttest
	touch $@

test-long:
	KIRSCH_TEST_SCALE=$(or $(KIRSCH_TEST_SCALE),50) $(MAKE) test
	$(MAKE) test-torch test-peers test-wheel test-browser fuzz

test-peers: build
	@scripts/setup.sh test peers
	PYTHONPATH=$(BUILD)/python $(PYTHON) test/peers/their_tests.py
	PYTHONPATH=$(BUILD)/python KIRSCH_CACHE=off $(PYTHON) -m pytest -q test/peers/torch_tensors.py

test-arm64:
	@scripts/setup.sh build emulated
	JOBS=$(JOBS) test/emulated/arm64.sh build/arm64

test-emulated: configure test-arm64
	@scripts/setup.sh emulated
	cmake --build $(BUILD) -j $(JOBS) --target emulated_test emit_test road_test
	test/emulated/avx512.sh $(BUILD)
	test/emulated/avx_vnni.sh $(BUILD)

wheel:
	@scripts/setup.sh libraries build wheel
	rm -rf build/wheel
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) $(PYTHON) -m build --outdir build/wheel
	PATH="$(abspath build/venv/bin):$$PATH" $(PYTHON) -m auditwheel repair --wheel-dir build/wheel/repaired build/wheel/*.whl
	mkdir -p dist && cp build/wheel/repaired/*.whl build/wheel/*.tar.gz dist/

test-wheel: wheel
	test/install/check_wheel.sh build/wheel/repaired/*.whl

test-browser: build
	@scripts/setup.sh long
	timeout 300 $(PYTHON) test/report/check_in_browser.py $(BUILD)/kirsch $(BUILD)/screenshots

fuzz: build
	@scripts/setup.sh long
	test/fuzz/run.sh $(BUILD) $(or $(FUZZ_SECONDS),600)

lint: configure
	@scripts/setup.sh lint test
	$(PYTHON) scripts/lint.py --build $(BUILD) --jobs $(JOBS)

format:
	@scripts/setup.sh build lint
	$(PYTHON) scripts/lint.py --fix

bench: $(PEERS)/installed build
	cmake --build $(BUILD) -j $(JOBS) --target kirsch_bench
	$(PEERS)/bin/python bench/run.py --build $(BUILD) $(ARGS)

$(PEERS)/installed:
	@scripts/setup.sh build bench
	$(PYTHON) bench/install_peers.py $(PEERS)

# KEEP=icelake, zen3 or zen5 makes the result a built-in target.
fit: configure
	cmake --build $(BUILD) -j $(JOBS) --target kirsch_fit
	mkdir -p build/fit
	$(BUILD)/kirsch_fit time --seconds $(or $(FIT_SECONDS),1200) --timings build/fit/timings.jsonl >build/fit/target.json
	$(BUILD)/kirsch_fit terms --target build/fit/target.json <build/fit/timings.jsonl
	$(BUILD)/kirsch_fit regret --target build/fit/target.json --timings build/fit/unseen.jsonl
ifdef KEEP
	cp build/fit/target.json fits/$(KEEP).json
	gzip -9n <build/fit/timings.jsonl >fits/$(KEEP).timings.jsonl.gz
endif

accuracy: configure
	cmake --build $(BUILD) -j $(JOBS) --target kirsch_accuracy
	$(BUILD)/kirsch_accuracy $(ARGS)

clean:
	rm -rf $(BUILD)
