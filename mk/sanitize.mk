# `make test-sanitize` runs the suite under ASan and UBSan, then its threaded parts under TSan.
# `make test-asan` and `make test-tsan` each do one half, and take TESTS.
SANITIZE_asan := -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZE_tsan := -fsanitize=thread
TESTS_tsan := tests/assemble/test_image.py tests/assemble/test_cache.py tests/network tests/resolve/test_indexes.py \
	tests/loader/test_environments.py tests/coverage/test_gpu_coverage.py tests/live/test_early.py

.PHONY: test-sanitize test-asan test-tsan sanitized-suite
test-sanitize:
	+@$(SUBMAKE) test-asan
	+@$(SUBMAKE) test-tsan

# The verifier is static, which a sanitized program cannot be, so the one for images is taken from the plain build.
test-asan test-tsan: test-%:
	@sh scripts/setup.sh $(TOOLS) build test
	+@$(SUBMAKE) $(BUILD)/envbuild-verify
	@mkdir -p $(BUILD)/$* && cp -p $(BUILD)/envbuild-verify $(BUILD)/$*/
	+@$(SUBMAKE) BUILD=$(BUILD)/$* PLAIN_BUILD=$(BUILD) -o $(BUILD)/$*/envbuild-verify WERROR= \
		CFLAGS='-O1 -g1 $(SANITIZE_$*)' TESTS='$(or $(TESTS),$(TESTS_$*))' sanitized-suite

# Dynamic, and so sanitized. tests/live starts this one where it exists.
$(BUILD)/tests/envbuild-verify: $(call objects,verify/main.c $(VERIFY)) $(BUILD)/libcommon.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--gc-sections $^ $(VERIFY_LIBS) -o $@

sanitized-suite: test-programs $(BUILD)/tests/envbuild-verify
	$(PYTEST) -n auto --dist loadfile $(TESTS)

ifdef PLAIN_BUILD
$(call objects,workflows/check/check.c): $(PLAIN_BUILD)/envbuild-verify
endif
