# make bench            compare Skiff with each installed peer; bench/README.md has the method
# make bench-programs   only build the comparison's programs for Skiff, in build/bench/skiff
# make loadable         count Debian's MPI packages that would load; they are downloaded into DEBS

.PHONY: bench bench-programs loadable

DEBS := $(HOME)/.cache/skiff-debs

loadable: $(BUILD)/mpirun
	@python3 -B bench/debian/loadable.py $(BUILD)/lib '$(DEBS)'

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
