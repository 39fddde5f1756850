/* A stray is a program that mpirun started, but that a wrapper such as env -i has stripped of its
 * variables. It looks like one that was started alone, except that a daemon is among its ancestors.
 */
#pragma once

/* For a process with no launcher's variables. If running alone would break up a job, the daemon
 * fails that job with the reason, and this process exits. */
void stray_check(void);
