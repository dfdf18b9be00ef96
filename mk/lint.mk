CODE_DIRS := $(wildcard bench builder cli common images manifests scripts tests verify workflows)
FORMATTED = $(shell find $(CODE_DIRS) -name '*.[ch]' -o -name '*.cu' -o -name '*.cpp')
TYPED = $(shell find $(filter-out tests manifests,$(CODE_DIRS)) -name '*.py')
TIDIED := $(patsubst %.c,$(BUILD)/tidy/%.ok,$(call sources,$(filter-out manifests,$(CODE_DIRS))))

.PHONY: lint lint-checks format
lint:
	@sh scripts/setup.sh $(TOOLS) build lint
	+@$(SUBMAKE) lint-checks

lint-checks: $(TIDIED)
	@clang-format --dry-run --Werror $(FORMATTED)
	$(TOOLS)/bin/ruff check --quiet
	$(TOOLS)/bin/ruff format --quiet --check
	$(TOOLS)/bin/mypy --explicit-package-bases $(TYPED)

$(BUILD)/tidy/%.ok: %.c .clang-tidy $(BUILD)/defaults.h
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(LANGUAGE) -isystem $(CUDA_INCLUDE) -isystem $(NCCL_INCLUDE) 2>$@.log || \
		{ cat $@.log; exit 1; }
	@mv $@.log $@

format:
	@clang-format -i $(FORMATTED)
	$(TOOLS)/bin/ruff format --quiet
