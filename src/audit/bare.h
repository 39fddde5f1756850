/* System calls and strings, for code that has no C library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

/* Returns a negative errno on failure. */
static inline long system_call_5(long number, long first, long second, long third, long fourth,
                                 long fifth)
{
#if defined(__x86_64__)
    register long r10 __asm__("r10") = fourth;
    register long r8 __asm__("r8") = fifth;
    register long r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = first;
    register long x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third;
    register long x3 __asm__("x3") = fourth;
    register long x4 __asm__("x4") = fifth;
    register long x5 __asm__("x5") = 0;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
#else
#error "system_call_5 needs this processor's calling convention"
#endif
}

static inline long system_call(long number, long first, long second, long third, long fourth)
{
    return system_call_5(number, first, second, third, fourth, 0);
}

/* Returns what follows that start, or NULL if the text has another. */
static inline const char *text_after(const char *text, const char *start)
{
    for (; *start; start++) {
        if (*text++ != *start)
            return NULL;
    }
    return text;
}

/* Returns what follows the last such mark, or NULL. */
static inline const char *text_after_last(const char *text, const char *mark)
{
    const char *last = NULL;
    for (; *text; text++) {
        if (text_after(text, mark))
            last = text_after(text, mark);
    }
    return last;
}

/* Copies as much as fits, with a NUL, before the end. Returns where that NUL is. */
static inline char *text_copy(char *to, const char *end, const char *text)
{
    while (*text && to + 1 < end)
        *to++ = *text++;
    *to = '\0';
    return to;
}
