# A strict stand-in for libibverbs, which tests load through SKIFF_VERBS_LIBRARY. See fake.h.

FAKE_VERBS := $(BUILD)/t/libfake-verbs.so

programs: $(FAKE_VERBS)

$(FAKE_VERBS): $(wildcard t/lab/fake-verbs/*.[ch]) $(if $(CROSS),t/lab/cross_memory.c)
	$(call step,CC) $(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) $(CFLAGS) $(SANITIZE) -shared -fPIC \
		-Wl,-Bsymbolic -pthread $(filter %.c,$^) -o $@

FAKE_VERBS_UNITS := $(filter-out %_address,$(filter $(BUILD)/t/unit/verbs_%,$(UNITS)))

$(FAKE_VERBS_UNITS): private STATIC_LIBS := $(filter-out %=dlopen,$(STATIC_LIBS))
$(FAKE_VERBS_UNITS): | $(FAKE_VERBS)
