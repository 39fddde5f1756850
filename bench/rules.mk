# make bench            compare Skiff with each installed peer; bench/README.md has the method
# make bench-programs   only build the comparison's programs for Skiff, in build/bench/skiff

.PHONY: bench bench-programs

BENCH_PROGRAMS := $(patsubst bench/programs/%.c,$(BUILD)/bench/skiff/%,$(wildcard bench/programs/*.c))

bench: bench-programs
	$(if $(LTO),,@echo 'warning: built without link-time optimisation' >&2)
	@python3 -B bench/compare/compare.py $(SECTIONS) $(HOSTS:%=--hosts %) $(TURNS:%=--turns %) \
		$(if $(PEERS),--peers '$(PEERS)') $(BASELINE:%=--baseline %) $(if $(RECORD),--record)

bench-programs: $(BUILD)/prefix/bin/mpirun $(BENCH_PROGRAMS) $(BUILD)/bench/floor

$(BUILD)/bench/skiff/%: bench/programs/%.c $(wildcard src/tools/*.h bench/programs/*.h) $(API_HEADERS) \
		| $(BUILD)/prefix/bin/mpirun
	$(call step,MPICC) $(BUILD_PROGRAM)

$(BUILD)/bench/floor: bench/floor.c
	$(call step,CC) $(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) $(CFLAGS) $< -o $@
