# `make bench` compares envbuild with its peers. BENCH passes rows and options: make bench BENCH='warm lock --rounds 3'
BENCH ?=
BENCH_DIR ?= $(BUILD)/bench

.PHONY: bench
bench:
	@sh scripts/setup.sh $(TOOLS) build test bench
	+@$(SUBMAKE) all
	PATH="$(abspath $(TOOLS))/bin:$$PATH:/usr/sbin:/sbin" \
		$(TOOLS)/bin/python -m bench --envbuild $(BUILD)/envbuild --dir $(BENCH_DIR) $(BENCH)

# Many verifiers against stand-in libraries: make bench-cluster BENCH='128 --gpus 8'
.PHONY: bench-cluster
bench-cluster: test-setup
	PATH="$(abspath $(TOOLS))/bin:$(dir $(NVCC)):$$PATH" PYTHONPATH=tests \
		$(TOOLS)/bin/python -m bench.cluster --verifier $(BUILD)/envbuild-verify $(BENCH)

# The time of verifying builds, on a host with a GPU: make bench-verification BENCH=out/torch
.PHONY: bench-verification
bench-verification: all
	python3 bench/verification.py --envbuild $(BUILD)/envbuild $(BENCH)
