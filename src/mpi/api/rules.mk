# The generated part of the library. Each library is the core and one face.

API_HEADERS := $(BUILD)/include/mpi.h $(BUILD)/gen/bodies.h $(BUILD)/gen/mpich_constants.h
API_SOURCES := $(BUILD)/gen/standard.c $(wildcard src/mpi/api/standard/*.c)
MPICH_SOURCES := $(BUILD)/gen/mpich.c $(wildcard src/mpi/api/mpich/*.c)
API_MANUALS := $(BUILD)/man/skiff.7

# The generator looks in the C files to see which functions have a body. It leaves alone an output
# that has not changed, so that editing a body does not rebuild all that includes mpi.h.
$(BUILD)/gen/stamp: src/mpi/api/mpi.h.in man/skiff.7.in \
		$(call sources_in,src/mpi) $(wildcard src/mpi/api/table/*.txt src/mpi/api/generator/*.py \
		src/mpi/api/*/face.ini)
	@python3 -B src/mpi/api/generator/generate.py $(BUILD)
	@touch $@

$(API_HEADERS) $(API_MANUALS) $(BUILD)/gen/standard.c $(BUILD)/gen/mpich.c: $(BUILD)/gen/stamp ;
