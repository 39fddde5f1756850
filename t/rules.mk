# make test       build and run every test; TESTS='t/2*.t' or TESTS=build/t/unit/map picks some
# make programs   only build what the tests run
# make fuzz       run each of t/fuzz/*.c under libFuzzer for FUZZ_SECONDS
# make soak       spawn SOAK_ROUNDS children, and see that nothing grows
# make litmus     check the memory orderings with herd7, from the PATH or HERD7=

.PHONY: test programs fuzz soak litmus

PROGRAMS := $(patsubst t/programs/%.c,$(BUILD)/t/%,$(wildcard t/programs/*.c))
UNITS := $(patsubst t/unit/%.c,$(BUILD)/t/unit/%,$(wildcard t/unit/*.c))

# The longest starts first, and those that run alone come last, so that no core waits.
LONGEST := t/730-verbs-lab.t
ALONE := $(shell grep -l '^\# Runs alone' t/*.t)
TESTS := $(LONGEST) $(UNITS) $(filter-out $(LONGEST) $(ALONE),$(sort $(wildcard t/*.t))) $(ALONE)
ifeq ($(VARIANT),tsan)
TESTS := $(wildcard t/*thread*.t)
PROGRAMS := $(addprefix $(BUILD)/t/,api_threads coll_edges busy fate no_membarrier waits \
	io_threads partitioned_threads rma_threads tools_threads)
UNITS :=
else ifdef CROSS
# These need sock_diag or userfaultfd, which QEMU does not pass on.
UNITS := $(filter-out %/inquiry %/verbs_bulk %/verbs_cache,$(UNITS))
TESTS := t/050-portable.t $(UNITS)
PROGRAMS := $(addprefix $(BUILD)/t/,coll_reduce crash family io_datareps rma_atomics rma_model traffic)
endif
JOBS := 2

programs: $(BUILD)/mpirun $(BUILD)/prefix/bin/mpirun $(PROGRAMS) $(UNITS)

test: programs
	SKIFF_BUILD=$(abspath $(BUILD)) SANITIZE='$(SANITIZE)' \
		$(RUN) prove --exec t/lib/run-test --jobs $(JOBS) --timer --failures --comments $(TESTS)

# The programs take their library from an installation at a fixed place, so that a new mpirun does
# not mean linking them all again.
$(BUILD)/prefix/bin/mpirun: $(BUILD)/mpirun | $(QEMU)
	$(call step,KIT) DESTDIR= $(RUN) $< --install $(BUILD)/prefix

BUILD_PROGRAM = SKIFF_CC='$(CC)' $(RUN) $(BUILD)/prefix/bin/mpirun --cc -std=c11 -D_GNU_SOURCE -It \
	$(WARNINGS) $(CFLAGS) $(SANITIZE) -pthread $< -lm -o $@

$(BUILD)/t/%: t/programs/%.c $(wildcard t/lib/*.h t/programs/*.h) $(API_HEADERS) \
		| $(BUILD)/prefix/bin/mpirun
	$(call step,MPICC) $(BUILD_PROGRAM)

# The first release is built from git's history, for the one test that mixes it with this one.

FIRST_COMMIT := 80c2c40e12831333699b67499f2eeaca314eafd2
FIRST := build/first-release
MIXED := traffic mixed coll_move coll_reduce stall three_jobs ports

ifeq ($(SANITIZE)$(filter t/032%,$(wildcard $(TESTS))),t/032-first-release.t)
ifeq ($(shell git cat-file -t $(FIRST_COMMIT) 2>/dev/null),commit)
test: $(MIXED:%=$(FIRST)/static/%) $(MIXED:%=$(BUILD)/t/static/%) $(FIRST)/dynamic/traffic \
	$(FIRST)/dynamic/mixed
endif
endif

$(FIRST)/mpirun:
	$(call step,OLD) mkdir -p $(FIRST)/source && git archive $(FIRST_COMMIT) | tar -xC $(FIRST)/source
	+@$(MAKE) --silent -C $(FIRST)/source VARIANT= CFLAGS=-O0 LTO= install DESTDIR= \
		PREFIX=$(abspath $(FIRST)) >/dev/null && ln -sf bin/mpirun $@

$(FIRST)/%.o: t/programs/%.c $(wildcard t/programs/*.h) | $(FIRST)/mpirun
	$(call step,MPICC) $(FIRST)/mpirun --cc -D_GNU_SOURCE -O1 -c $< -o $@

$(FIRST)/dynamic/%: $(FIRST)/%.o
	$(call step,LD) $(FIRST)/mpirun --cc $< -lm -o $@

$(FIRST)/static/%: $(FIRST)/%.o
	$(call step,LD) $(FIRST)/mpirun --cc -static $< -lm -o $@

# The ABI is fixed, so the same objects serve.
$(BUILD)/t/static/%: $(FIRST)/%.o $(BUILD)/prefix/bin/mpirun
	$(call step,LD) $(BUILD)/prefix/bin/mpirun --cc -static $< -lm -o $@

# A unit test links only the objects that it needs, so it can define a neighbour's functions itself.
INTERNALS := $(COMMON) $(CORE) $(filter-out $(BUILD)/obj/src/run/kit/%,$(LAUNCHER))

$(BUILD)/obj/internals.a: $(INTERNALS)
	$(call step,AR) rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/obj/t/%.o: private OBJECT_FLAGS = -It

$(UNITS): $(BUILD)/t/unit/%: $(BUILD)/obj/t/unit/%.o $(BUILD)/obj/internals.a $(STATIC_INPUTS)
	$(call step,LD) $(LINK) $(filter %.o,$^) $(filter %.a,$^) $(STATIC_LIBS) -lm -o $@

$(BUILD)/t/unit/cluster_check: $(call objects_of,$(addprefix src/tools/check/,rounds judge survey)) \
	$(BUILD)/obj/library-standard.o

# Fuzzing needs clang's instrumentation, so it has objects of its own.

FUZZERS := $(patsubst t/fuzz/%.c,build/fuzz/%,$(wildcard t/fuzz/*.c))
FUZZ_SECONDS := 10
FUZZ_CC := clang -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all

build/fuzz/obj/%.o: %.c | $(API_HEADERS)
	$(call step,CLANG) $(FUZZ_CC) -fsanitize=fuzzer-no-link $(LANGUAGE) -It -ffunction-sections \
		-MMD -MP -c $< -o $@

# backtrace.h is among GCC's own headers, where clang does not look.
build/fuzz/obj/src/mpi/rte/stack.o build/lint/src/mpi/rte/stack.c.ok: \
	private LANGUAGE += -idirafter $(shell gcc -print-file-name=include)

-include $(shell find build/fuzz/obj -name '*.d' 2>/dev/null)

# These have no parser, and are the slowest to compile.
UNFUZZED := $(addprefix $(BUILD)/obj/src/mpi/,\
	api/% call/% coll/% collective/% comm/% datatype/% init/% pt2pt/% request/%)

build/fuzz/internals.a: $(patsubst $(BUILD)/%,build/fuzz/%,$(filter-out $(UNFUZZED),$(INTERNALS)))
	$(call step,AR) rm -f $@ && $(AR) rcsT $@ $^

$(FUZZERS): build/fuzz/%: build/fuzz/obj/t/fuzz/%.o build/fuzz/internals.a $(STATIC_INPUTS)
	$(call step,LD) $(FUZZ_CC) -fsanitize=fuzzer -Wl,--gc-sections $^ $(STATIC_LIBS) -lm -o $@

# t/fuzz/NAME.dict and the files in t/fuzz/NAME/ give a fuzzer its start.
fuzz: $(FUZZERS:build/fuzz/%=fuzz-%)

fuzz-%: build/fuzz/%
	@mkdir -p $<.corpus
	@$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -close_fd_mask=3 -artifact_prefix=$<. \
		$(addprefix -dict=,$(wildcard t/fuzz/$*.dict)) $<.corpus $(wildcard t/fuzz/$*/) \
		2>$<.log || { tail -n 60 $<.log; exit 1; }
	@echo "$*: $$(tail -n 1 $<.log)"

include t/lab/fake-verbs/rules.mk

# The spawn loop, far longer than the tests have time for.
SOAK_ROUNDS := 100000

soak: $(BUILD)/t/spawn_loop
	ulimit -n 256 && for ending in disconnect keep; do \
		$(BUILD)/mpirun -n 5 --oversubscribe $< $(SOAK_ROUNDS) $$ending timed || exit; done

litmus:
	@t/litmus/run
