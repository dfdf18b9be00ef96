# The two commands of the README. Each installs what is missing, then starts a second make, which sees the result.
TOOLS ?= build/tools
PARALLEL = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
SUBMAKE = $(MAKE) --no-print-directory $(PARALLEL)

override NVCC := $(or $(shell sh scripts/find-nvcc.sh $(NVCC) /usr/local/cuda/bin/nvcc), \
	$(abspath $(TOOLS))/cuda/nvidia/cu13/bin/nvcc)
NCCL_INCLUDE := $(firstword $(wildcard $(TOOLS)/cuda/nvidia/nccl/include) $(NCCL_INCLUDE))

.PHONY: setup run
setup:
	@sh scripts/setup.sh $(TOOLS) build

run: setup
	+@$(SUBMAKE) all
	$(BUILD)/envbuild manifests/quickstart.yaml --lock $(BUILD)/quickstart.lock
