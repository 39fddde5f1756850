# make            build/mpirun, which is the whole of Skiff
# make deps       install the Debian packages that the other targets need
# make demo       run a ping-pong on this machine
# make install    lay out bin, include, lib and share under PREFIX, and DESTDIR; uninstall undoes it
# make dist       in build/dist, each architecture's file, checksum and licences; or only ARCH's
#
# t/rules.mk has test, fuzz, soak and litmus; t/lint.mk has lint; bench/rules.mk has bench.
#
# ARCH=aarch64 or x86_64, on a machine of the other kind, cross-builds under build/ARCH.
# VARIANT=debug, asan or tsan builds another flavour of everything under build/VARIANT.
# LTO= makes rebuilds quicker and small messages slower. Settings can be kept in local.mk.

MAKEFLAGS += --no-builtin-rules
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

ARCHES := x86_64 aarch64
MACHINE := $(shell uname -m)

ARCH := $(MACHINE)
CC = $(strip $(CROSS)gcc $(SYSROOT_FLAGS))
CFLAGS := -O2 -g
LTO := -flto=auto
PREFIX ?= /usr/local
-include local.mk

ifneq ($(words $(ARCH) $(filter $(ARCH),$(ARCHES))),2)
$(error ARCH is x86_64 or aarch64, not $(ARCH))
else ifeq ($(ARCH),$(MACHINE))
BUILD := build
CROSS :=
SYSROOT :=
else
BUILD := build/$(ARCH)
CROSS := $(ARCH)-linux-gnu-
SYSROOT := $(BUILD)/sysroot
endif

AR := $(CROSS)ar
OBJCOPY := $(CROSS)objcopy
PKG_CONFIG := $(SYSROOT:%=PKG_CONFIG_LIBDIR=%/usr/lib/$(ARCH)-linux-gnu/pkgconfig) pkg-config

ifeq ($(VARIANT),asan)
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else ifeq ($(VARIANT),tsan)
SANITIZE := -fsanitize=thread
else ifneq ($(filter-out debug,$(VARIANT)),)
$(error VARIANT is debug, asan or tsan, not $(VARIANT))
endif

ifdef VARIANT
BUILD := $(BUILD)/$(VARIANT)
# A sanitizer's reports need only line numbers, which are quicker to make.
CFLAGS := -Og $(if $(SANITIZE),-g1,-g)
LTO :=
STRIP := cp
else
STRIP := $(OBJCOPY) --strip-debug
endif

WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
	-Wundef -Wvla -Wwrite-strings
LANGUAGE := -std=c11 -D_GNU_SOURCE -Isrc -I$(BUILD) -I$(BUILD)/include -DRDMA_STATIC_PROVIDERS=all \
	-DBUILT_IN_VERBS=$(shell $(PKG_CONFIG) --modversion libibverbs 2>/dev/null)
CODE := -fPIC -fvisibility=hidden -fno-semantic-interposition -fno-plt -ftls-model=initial-exec \
	-ffunction-sections -fdata-sections -ffile-prefix-map=$(CURDIR)=.
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CODE) $(CFLAGS) $(SANITIZE) -MMD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZE) -fno-lto -Wl,--gc-sections,-z,relro,-z,now,-z,noexecstack

# One short line per step, unless V=1.
ifdef V
step = @mkdir -p $(@D); set -x;
else
step = @mkdir -p $(@D); printf '  %-6s %s\n' $(1) $@;
endif

sources_in = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects_of = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))

include src/mpi/api/rules.mk
include src/audit/rules.mk
include third_party/packages.mk
include third_party/rules.mk
include src/mpi/fortran/rules.mk

COMMON := $(call objects_of,$(call sources_in,src/base src/control))
CORE := $(call objects_of,$(filter-out src/mpi/api/% src/mpi/fortran/%,$(call sources_in,src/mpi)))
LAUNCHER := $(call objects_of,$(call sources_in,src/run) src/run/kit/embed.S)
MAIN := $(call objects_of,src/main.c)
BUILT_IN := $(BUILD)/obj/src/tools/pingpong.o $(BUILD)/obj/src/tools/check.o

MANUALS := $(wildcard man/*.[1-8]) $(API_MANUALS)

include t/rules.mk
include t/lint.mk
include bench/rules.mk

.PHONY: all demo install uninstall dist clean FORCE

all: $(BUILD)/mpirun

demo: $(BUILD)/mpirun | $(QEMU)
	$(RUN) $< -n 2 --pingpong

install: $(BUILD)/mpirun | $(QEMU)
	umask 022 && DESTDIR='$(DESTDIR)' $(RUN) $< --install '$(PREFIX)'

# lib/skiff has the Fortran modules that have been built since.
uninstall: $(BUILD)/prefix/bin/mpirun
	find $(BUILD)/prefix ! -type d -printf '%P\0' | xargs -0 -I @FILE rm -f '$(DESTDIR)$(PREFIX)/@FILE'
	rm -rf '$(DESTDIR)$(PREFIX)/lib/skiff'

VERSION := $(shell cut -s -d '"' -f 2 src/base/version.h)
RELEASE := mpirun-$(VERSION)-linux-$(ARCH)

dist: $(BUILD)/mpirun
	install -D $< build/dist/$(RELEASE)
	cp $(BUILD)/kit/share/doc/skiff/licenses build/dist/$(RELEASE).licenses
	cd build/dist && sha256sum $(RELEASE) >$(RELEASE).sha256
ifneq ($(origin ARCH),command line)
	$(MAKE) ARCH=$(filter-out $(ARCH),$(ARCHES)) dist
endif

clean:
	rm -rf build

# Objects

# It changes when the flags do, so that every object is then made again.
$(BUILD)/flags: FORCE
	@mkdir -p $(@D); echo '$(COMPILE) $(LTO)' | cmp -s - $@ || echo '$(COMPILE) $(LTO)' >$@

# Unit tests link the fat objects without link-time optimisation.
$(COMMON) $(CORE): private OBJECT_FLAGS = $(LTO) -ffat-lto-objects
$(foreach face,$(FACES),$(call face_objects,$(face))): private OBJECT_FLAGS = $(LTO)

$(BUILD)/obj/%.o: %.c $(BUILD)/flags | $(API_HEADERS)
	$(call step,CC) $(COMPILE) $(OBJECT_FLAGS) -c $< -o $@

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)

# The library. Link-time optimisation runs once, to make the object that every form of it shares.

MERGE = $(CC) $(CODE) $(CFLAGS) $(SANITIZE) $(if $(LTO),$(LTO) -flinker-output=nolto-rel) -r -nostdlib
LINK_SHARED = $(LINK) -shared -Wl,-soname,$(@F),-z,text,-z,defs,-z,nodelete,-Bsymbolic-functions \
	-Wl,--version-script,$(filter %.map,$^) $(filter-out %.map,$^) $(SHARED_LIBS)

# face_rules FACE,SONAME
define face_rules
$(BUILD)/obj/library-$(1).o: $(COMMON) $(CORE) $(call face_objects,$(1))
	$$(call step,LD) $$(MERGE) $$^ -o $$@

$(BUILD)/lib/$(2): $(BUILD)/obj/library-$(1).o src/mpi/exports.map $(SHARED_INPUTS)
	$$(call step,LD) $$(LINK_SHARED) -o $$@
endef
$(eval $(call face_rules,standard,libmpi_abi.so.1))
$(eval $(call face_rules,mpich,libmpi.so.12))
$(eval $(call face_rules,openmpi,libmpi.so.40))

$(BUILD)/lib/libmpi_cxx.so.40: $(call objects_of,src/mpi/api/openmpi/cxx/bindings.c) $(BUILD)/lib/libmpi.so.40
	$(call step,LD) $(LINK) -shared -Wl,-soname,$(@F),-rpath,'$$ORIGIN' $^ -o $@

# Debian's name for the same library: an empty one that needs it.
$(BUILD)/lib/libmpich.so.12: $(BUILD)/lib/libmpi.so.12
	$(call step,LD) $(CC) -shared -nostdlib -Wl,-soname,$(@F),--no-as-needed,-rpath,'$$ORIGIN' $< -o $@

# One object in which only MPI's names are global, so a program can have its own libuv. It has an
# unwinder of its own, since that of a static program calls malloc, which a crash may have broken.
$(BUILD)/lib/libmpi.a: $(BUILD)/obj/library-standard.o $(STATIC_INPUTS) $(THIRD)/find_object.o
	$(call step,AR) $(CC) -fno-lto -r -nostdlib -Wl,-d,--force-group-allocation,--strip-debug \
		-Wl,--gc-sections,--gc-keep-exported $^ $(STATIC_LIBS) -lgcc_eh \
		-o $(BUILD)/obj/mpi.o && \
	$(OBJCOPY) --wildcard -G 'MPI_*' -G 'PMPI_*' --strip-unneeded $(BUILD)/obj/mpi.o && \
	rm -f $@ && $(AR) rcsD $@ $(BUILD)/obj/mpi.o

# The kit: the files that mpirun carries, laid out as --install writes them.

KIT_LIBRARIES := libmpi_abi.so.1 libmpi.a libmpi.so.12 libmpich.so.12 libmpi.so.40 libmpi_cxx.so.40
KIT_LIBRARIES += $(FORTRAN_LIBRARIES)
manual_path = share/man/man$(subst .,,$(suffix $(1)))/$(notdir $(1))
KIT := $(addprefix $(BUILD)/kit/,include/mpi.h $(KIT_LIBRARIES:%=lib/%) $(FORTRAN_KIT) \
	$(foreach page,$(MANUALS),$(call manual_path,$(page))) share/doc/skiff/licenses \
	share/bash-completion/completions/mpirun share/zsh/site-functions/_skiff libexec/tools $(AUDIT))

$(KIT_LIBRARIES:%=$(BUILD)/kit/lib/%): $(BUILD)/kit/lib/%: $(BUILD)/lib/%
	$(call step,KIT) $(if $(filter %.a,$@),cp,$(STRIP)) $< $@

$(BUILD)/kit/include/mpi.h: $(BUILD)/include/mpi.h
	$(call step,KIT) cp $< $@

$(BUILD)/kit/share/doc/skiff/licenses: third_party/notices
	$(call step,KIT) $< $(SYSROOT) >$@

$(BUILD)/kit/share/bash-completion/completions/mpirun: src/run/kit/completion.bash
	$(call step,KIT) cp $< $@

$(BUILD)/kit/share/zsh/site-functions/_skiff: src/run/kit/completion.zsh
	$(call step,KIT) cp $< $@

define manual_rule
$(BUILD)/kit/$(call manual_path,$(1)): $(1)
	$$(call step,KIT) cp $$< $$@
endef
$(foreach page,$(MANUALS),$(eval $(call manual_rule,$(page))))

$(BUILD)/kit/%.zst: $(BUILD)/kit/%
	$(call step,ZSTD) zstd -qf -7 $< -o $@ && touch $@

$(BUILD)/obj/src/run/kit/embed.o: src/run/kit/embed.S $(KIT:%=%.zst)
	$(call step,AS) $(CC) -DFILES='$(KIT:$(BUILD)/kit/%=%)' -Wa,-I$(BUILD)/kit -c $< -o $@

# The programs that mpirun carries. Each main gets the name that run/kit/builtin.h gives it.

BUILT_IN_FLAGS := -DBUILT_IN -include run/kit/builtin.h
$(BUILD)/obj/src/tools/pingpong.o: private OBJECT_FLAGS = $(BUILT_IN_FLAGS) -Dmain=pingpong_main
$(BUILD)/obj/src/tools/check/%.o: private OBJECT_FLAGS = $(BUILT_IN_FLAGS) -Dmain=check_main

# The check's other names stay its own, as they would in a program apart.
$(BUILD)/obj/src/tools/check.o: $(call objects_of,$(wildcard src/tools/check/*.c))
	$(call step,LD) $(CC) -r -nostdlib $^ -o $@ && $(OBJCOPY) -G check_main -G check_vet $@

$(BUILD)/kit/libexec/tools: $(call objects_of,src/tools/dynamic.c) $(BUILT_IN) $(OLD_GLIBC_INPUTS) \
		$(BUILD)/lib/libmpi_abi.so.1
	$(call step,LD) $(LINK) -s -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../standard' $^ -lm -o $@

# mpirun. A sanitizer's runtime cannot be linked statically.

$(BUILD)/mpirun.debug: $(MAIN) $(LAUNCHER) $(BUILT_IN) $(BUILD)/obj/library-standard.o $(STATIC_INPUTS)
	$(call step,LD) $(LINK) $(if $(SANITIZE),,-static-pie) -Wl,--build-id=sha1 $^ $(STATIC_LIBS) -lzstd -lm -o $@

# The old file may be running, so it is replaced and not overwritten.
$(BUILD)/mpirun: $(BUILD)/mpirun.debug
	$(call step,STRIP) $(if $(VARIANT),cp,$(OBJCOPY) --strip-all --add-gnu-debuglink=$<) $< $@.new && \
	mv $@.new $@
