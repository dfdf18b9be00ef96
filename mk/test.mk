# `make test` needs no network once it is set up. TESTS narrows it: make test TESTS='tests/cli -k lock'
TESTS ?=
PYTEST = PATH="$(abspath $(TOOLS))/bin:$(dir $(NVCC)):$$PATH:/usr/sbin:/sbin" ENVBUILD_BUILD=$(BUILD) \
	$(TOOLS)/bin/python -m pytest -q

.PHONY: test-programs test-setup test test-real test-gpu
test-programs: all $(UNIT_TESTS)

test-setup:
	@sh scripts/setup.sh $(TOOLS) build test
	+@$(SUBMAKE) test-programs

test: test-setup
	$(PYTEST) -n auto --dist loadfile $(TESTS)

test-real: test-setup
	$(PYTEST) -m real $(TESTS)

test-gpu: test-setup
	$(PYTEST) -m gpu $(TESTS)
