# The generated part of the library. Each library is the core and one face.

FOREIGN_FACES := mpich openmpi
FACES := standard $(FOREIGN_FACES)
face_objects = $(call objects_of,$(BUILD)/gen/$(1).c $(wildcard src/mpi/api/$(1)/*.c))

API_HEADERS := $(BUILD)/include/mpi.h $(BUILD)/gen/bodies.h \
	$(FOREIGN_FACES:%=$(BUILD)/gen/%_constants.h)
API_MANUALS := $(BUILD)/man/skiff.7

# The generator leaves alone an output that has not changed, so that editing the manual or a face
# does not rebuild all that includes mpi.h.
$(BUILD)/gen/stamp: src/mpi/api/mpi.h.in man/skiff.7.in \
		$(wildcard $(addprefix src/mpi/api/,table/*.txt generator/*.py */face.ini */*.c))
	@python3 -B src/mpi/api/generator/generate.py $(BUILD)
	@touch $@

$(API_HEADERS) $(API_MANUALS) $(FACES:%=$(BUILD)/gen/%.c): $(BUILD)/gen/stamp ;
