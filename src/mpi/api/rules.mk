# The generated part of the library. Each library is the core and one face.

API_HEADERS := $(BUILD)/include/mpi.h $(BUILD)/gen/bodies.h $(BUILD)/gen/mpich_constants.h
API_SOURCES := $(BUILD)/gen/standard.c $(wildcard src/mpi/api/standard/*.c)
MPICH_SOURCES := $(BUILD)/gen/mpich.c $(wildcard src/mpi/api/mpich/*.c)
API_MANUALS := $(BUILD)/man/skiff.7

# The generator leaves alone an output that has not changed, so that editing the manual or a face
# does not rebuild all that includes mpi.h.
$(BUILD)/gen/stamp: src/mpi/api/mpi.h.in man/skiff.7.in \
		$(wildcard $(addprefix src/mpi/api/,table/*.txt generator/*.py */face.ini */*.c))
	@python3 -B src/mpi/api/generator/generate.py $(BUILD)
	@touch $@

$(API_HEADERS) $(API_MANUALS) $(BUILD)/gen/standard.c $(BUILD)/gen/mpich.c: $(BUILD)/gen/stamp ;
