# The Fortran libraries. They are C, and each is the same objects, a face, and a linker script that
# gives the entries the names that programs call.

FORTRAN_GEN := $(BUILD)/gen/fortran
FORTRAN_FACES := standard mpich openmpi
FORTRAN_HEADERS := $(patsubst %,$(FORTRAN_GEN)/%.h,entries $(FORTRAN_FACES))
FORTRAN_MODULES := mpi_f08_types.F90 mpi.F90 mpi_f08.F90
FORTRAN_SOURCES := $(wildcard src/mpi/fortran/*.c)
FORTRAN_OWN := $(call objects_of,$(FORTRAN_SOURCES) $(FORTRAN_GEN)/entries.c)
fortran_objects = $(1:%=$(BUILD)/obj/src/mpi/fortran/%.o)
FORTRAN_COMMON := $(filter-out $(call fortran_objects,numbers $(FORTRAN_FACES)),$(FORTRAN_OWN)) \
	$(call objects_of,$(call sources_in,src/base))

# A sanitized build has only what its tests use.
ifneq ($(VARIANT),tsan)
FORTRAN_LIBRARIES := libmpifort_abi.so.1
FORTRAN_KIT := include/mpif.h $(FORTRAN_MODULES:%=share/skiff/%)
endif
ifndef SANITIZE
FORTRAN_LIBRARIES += libmpifort_abi.a libmpifort.so.12 libmpichfort.so.12 libmpi_mpifh.so.40 \
	libmpi_usempi_ignore_tkr.so.40 libmpi_usempif08.so.40
endif

$(FORTRAN_GEN)/stamp: $(FORTRAN_SOURCES) \
		$(wildcard src/mpi/fortran/*.in $(addprefix src/mpi/api/,table/*.txt generator/*.py))
	@python3 -B src/mpi/api/generator/fortran.py $(BUILD)
	@touch $@

$(FORTRAN_HEADERS) \
$(addprefix $(FORTRAN_GEN)/,entries.c mpif.h $(FORTRAN_MODULES) $(FORTRAN_FACES:=.ld)): \
	$(FORTRAN_GEN)/stamp ;

$(FORTRAN_OWN) $(FORTRAN_SOURCES:%=build/lint/%.ok): | $(FORTRAN_HEADERS)

# A name that a script gives has the visibility of its entry, so exports.map does the hiding.
$(FORTRAN_OWN): private OBJECT_FLAGS = -fvisibility=default
$(call objects_of,$(FORTRAN_GEN)/entries.c): private OBJECT_FLAGS += $(if $(VARIANT),,-g0)

FORTRAN_NEEDS = -shared -Wl,-soname,$(@F),--enable-new-dtags,-rpath,'$$ORIGIN'

# The assembler writes the checkout's path into a fat object's line table, and so into the build id.
LINK_FORTRAN = $(LINK) $(FORTRAN_NEEDS) -Wl,-z,text,-z,defs,-z,nodelete $(if $(LTO),-Xlinker --strip-debug) \
	-Wl,--version-script,$(filter %.map,$^) $(filter-out %.map,$^) -o $@
FORTRAN_SHARED := $(FORTRAN_COMMON) src/mpi/fortran/exports.map $(OLD_GLIBC_INPUTS)

$(BUILD)/lib/libmpifort_abi.so.1: $(call fortran_objects,standard numbers) $(FORTRAN_SHARED) \
		$(FORTRAN_GEN)/standard.ld $(BUILD)/lib/libmpi_abi.so.1
	$(call step,LD) $(LINK_FORTRAN)

$(BUILD)/lib/libmpifort.so.12: $(call fortran_objects,mpich numbers) $(FORTRAN_SHARED) \
		$(FORTRAN_GEN)/mpich.ld $(BUILD)/lib/libmpi.so.12
	$(call step,LD) $(LINK_FORTRAN)

$(BUILD)/lib/libmpi_mpifh.so.40: $(call fortran_objects,openmpi) $(FORTRAN_SHARED) \
		$(FORTRAN_GEN)/openmpi.ld $(BUILD)/lib/libmpi.so.40
	$(call step,LD) $(LINK_FORTRAN)

# The other names that programs ask for: empty libraries that need those.
LINK_EMPTY = $(CC) -nostdlib $(FORTRAN_NEEDS) -Wl,--no-as-needed $^ -o $@

$(BUILD)/lib/libmpichfort.so.12: $(BUILD)/lib/libmpifort.so.12 $(BUILD)/lib/libmpi.so.12
	$(call step,LD) $(LINK_EMPTY)

$(BUILD)/lib/libmpi_usempi_ignore_tkr.so.40 $(BUILD)/lib/libmpi_usempif08.so.40: \
		$(BUILD)/lib/libmpi_mpifh.so.40 $(BUILD)/lib/libmpi.so.40
	$(call step,LD) $(LINK_EMPTY)

# The names are weak, so that a profiler can replace some. With link-time optimisation's sections,
# ar and ld would see only the names in those.
$(BUILD)/lib/libmpifort_abi.a: $(call fortran_objects,standard numbers) $(FORTRAN_COMMON) \
		$(FORTRAN_GEN)/standard.ld
	$(call step,AR) $(CC) -fno-lto -r -nostdlib -Wl,--strip-debug,--gc-sections,--gc-keep-exported \
		$^ -o $(BUILD)/obj/mpifort.o && \
	$(OBJCOPY) --wildcard -G 'mpi_*' -G 'pmpi_*' -G 'skiff_*' -W 'mpi_*' --strip-unneeded \
		-R '.gnu.*lto_*' $(BUILD)/obj/mpifort.o && rm -f $@ && $(AR) rcsD $@ $(BUILD)/obj/mpifort.o

$(BUILD)/kit/include/mpif.h: $(FORTRAN_GEN)/mpif.h
	$(call step,KIT) cp $< $@

$(FORTRAN_MODULES:%=$(BUILD)/kit/share/skiff/%): $(BUILD)/kit/share/skiff/%: $(FORTRAN_GEN)/%
	$(call step,KIT) cp $< $@
