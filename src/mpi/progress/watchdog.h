/* The timer that wakes the progress thread. A program that is driving the engine keeps feeding it,
 * so the thread sleeps until the program has stayed away. These need no lock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns 0 or a negative errno. While it is closed, feeding and reviving do nothing. */
int watchdog_open(uint64_t period_ns);
void watchdog_close(void);

/* Puts expiry off, if it is near. */
void watchdog_feed(uint64_t now);

/* Starts it again if it has expired. It then stays quiet for a period. */
void watchdog_revive(void);

/* Makes it expire at once. */
void watchdog_trip(void);

/* Whether it has expired, and not been fed or revived since. */
bool watchdog_has_expired(void);

/* Sleeps until it expires anew, the descriptor is readable, or the time is up. Either argument may
 * be -1. */
void watchdog_sleep(int descriptor, int limit_ms);
