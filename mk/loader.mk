# The model's side of the differential test against the real loader.
$(BUILD)/tests/model_host: $(call objects,tests/loader/model_host.c $(VERIFY)) $(BUILD)/libcommon.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--gc-sections $^ $(VERIFY_LIBS) -o $@

test-programs: $(BUILD)/tests/model_host
-include $(BUILD)/obj/tests/loader/model_host.d
