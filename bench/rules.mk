# make bench            compare Skiff with each installed peer; bench/README.md has the method
# make bench-programs   only build the comparison's programs for Skiff, in build/bench/skiff

.PHONY: bench bench-programs

BENCH_PROGRAMS := $(patsubst bench/programs/%.c,$(BUILD)/bench/skiff/%,$(wildcard bench/programs/*.c))

bench: bench-programs
	$(if $(LTO),,@echo 'warning: built without link-time optimisation' >&2)
	@python3 -B bench/compare/compare.py $(SECTIONS) $(HOSTS:%=--hosts %) $(TURNS:%=--turns %) \
		$(if $(PEERS),--peers '$(PEERS)') $(if $(RECORD),--record)

bench-programs: $(BUILD)/prefix/bin/mpirun $(BENCH_PROGRAMS) $(BUILD)/bench/floor

$(BUILD)/bench/skiff/%: bench/programs/%.c $(wildcard bench/*.h bench/programs/*.h) $(API_HEADERS) \
		| $(BUILD)/prefix/bin/mpirun
	$(call step,MPICC) $(BUILD_PROGRAM)

$(BUILD)/bench/floor: bench/floor.c
	$(call step,CC) $(CC) -std=c11 -D_GNU_SOURCE $(WARNINGS) $(CFLAGS) $< -o $@

# The programs that mpirun carries. Each main gets the name that run/kit/builtin.h gives it.

BUILT_IN_FLAGS := -DBUILT_IN -include run/kit/builtin.h
$(BUILD)/obj/bench/pingpong.o: private OBJECT_FLAGS = $(BUILT_IN_FLAGS) -Dmain=pingpong_main
$(BUILD)/obj/bench/check/%.o: private OBJECT_FLAGS = $(BUILT_IN_FLAGS) -Dmain=check_main

# The check's other names stay its own, as they would in a program apart.
$(BUILD)/obj/bench/check.o: $(call objects_of,$(wildcard bench/check/*.c))
	$(call step,LD) $(CC) -r -nostdlib $^ -o $@ && objcopy -G check_main -G check_vet $@
