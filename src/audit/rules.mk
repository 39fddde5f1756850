# The audit library. It has no libc, and so no sanitizer.

AUDIT := libexec/skiff-audit.so libexec/valgrind.supp

$(BUILD)/kit/libexec/valgrind.supp: src/audit/valgrind.supp
	$(call step,KIT) cp $< $@

$(BUILD)/kit/libexec/skiff-audit.so: src/audit/audit.c $(wildcard src/audit/*.h) src/control/rank.h
	$(call step,CC) $(CC) -std=c11 -D_GNU_SOURCE -Isrc $(WARNINGS) -Os -fPIC -fvisibility=hidden \
		-ffreestanding -fno-stack-protector -fno-tree-loop-distribute-patterns -shared -nostdlib -s \
		-Wl,-z,defs,-z,now,-z,noexecstack,-z,noseparate-code,--hash-style=both $< -o $@
