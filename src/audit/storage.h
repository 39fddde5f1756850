/* Room for thread-local storage. When it has an auditor, glibc sizes each thread's static storage
 * before it loads the program's libraries, which then have only the spare room that is meant for
 * dlopen. jemalloc and ThreadSanitizer would not load. So a program whose libraries may not fit is
 * started over with more, before any of its code has run. */
#pragma once

#include "audit/process.h"

#include <link.h>

#define TUNABLES "GLIBC_TUNABLES="
#define ROOM_TUNABLE "glibc.rtld.optional_static_tls="

enum {
    SPARE_ROOM = 1024, /* of the 1,664 bytes or more that every glibc has */
    DEFAULT_TUNABLE = 512,
    SEGMENTS_MAX = 32,
};

/* The loader shows an auditor no program headers, and need not have mapped them. */
static inline size_t storage_of(const struct link_map *library)
{
    static ElfW(Ehdr) header;
    static ElfW(Phdr) segments[SEGMENTS_MAX];
    long file = system_call(SYS_openat, AT_FDCWD, (long)library->l_name, O_RDONLY | O_CLOEXEC, 0);
    if (file < 0)
        return 0;
    long size = system_call(SYS_pread64, file, (long)&header, sizeof header, 0);
    if (size == sizeof header)
        size =
            system_call(SYS_pread64, file, (long)segments, sizeof segments, (long)header.e_phoff);
    system_call(SYS_close, file, 0, 0, 0);
    for (long i = 0; i < header.e_phnum && i < size / (long)sizeof *segments; i++) {
        if (segments[i].p_type == PT_TLS)
            return segments[i].p_memsz + segments[i].p_align;
    }
    return 0;
}

static inline bool insists_on_static(const struct link_map *library)
{
    for (const ElfW(Dyn) *entry = library->l_ld; entry && entry->d_tag; entry++) {
        if (entry->d_tag == DT_FLAGS)
            return entry->d_un.d_val & DF_STATIC_TLS;
    }
    return false;
}

static inline size_t room_granted(void)
{
    const char *digit = text_after_last(variable(TUNABLES), ROOM_TUNABLE);
    size_t room = 0;
    for (; digit && *digit >= '0' && *digit <= '9'; digit++)
        room = room * 10 + (size_t)(*digit - '0');
    return room;
}

static inline void restart_with_room(size_t room)
{
    static char entry[PATH_MAX];
    char number[24];
    char *digit = &number[sizeof number - 1];
    for (*digit = '\0'; room; room /= 10)
        *--digit = (char)('0' + room % 10);

    const char *old = variable(TUNABLES);
    const char *parts[] = {TUNABLES, old, *old ? ":" : "", ROOM_TUNABLE, digit};
    const char *end = entry + sizeof entry;
    char *at = entry;
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        at = text_copy(at, end, parts[i]);
    if (at + 1 < end)
        restart_with(TUNABLES, entry);
}

/* Takes each library that the program starts with. A loader that has no such tunable is left to run
 * the program with no auditor, if a library is sure to need static storage. */
static inline void storage_make_room(const struct link_map *library, bool has_tunable)
{
    static size_t needed;
    if (!has_tunable && !insists_on_static(library))
        return;
    needed += storage_of(library);
    if (has_tunable && needed > SPARE_ROOM + room_granted())
        restart_with_room(needed + DEFAULT_TUNABLE);
    else if (!has_tunable && needed > SPARE_ROOM)
        restart_with("LD_AUDIT=", NULL);
}
