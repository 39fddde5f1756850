/* The command that starts a daemon on another host: the agent's words, and a script for the host's
 * shell that finds this build in the user's cache there, or asks for it.
 *
 * Login scripts may print anything, so the script's own lines start with a mark:
 *
 *     MARK list         the lines of a listing follow (listing.h)
 *     MARK judge COUNT  it was of so many folders. Answer with a line: unsafe, vacant or whole
 *     MARK send         write the binary to stdin, and nothing more until the next line
 *     MARK run          the daemon is about to start. Its first line is AGENT_GREETING
 *     MARK fail TEXT    this host cannot run Skiff, whoever asks
 */
#pragma once

#include "control/tree.h"

#define AGENT_GREETING "skiff daemon here"

struct agent_request {
    const struct branch_target *target;
    const struct words *agent;
    const char *mark; /* letters and digits, different for each attempt */
    uint64_t binary_size;
};

void agent_command(const struct agent_request *request, struct words *command);
