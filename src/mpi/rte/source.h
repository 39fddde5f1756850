/* Where the run-time environment gets its answers: a Skiff daemon, another launcher over PMI-1, or,
 * for a program run alone, itself. Private to rte/. */
#pragma once

#include "mpi/rte/rte.h"

/* Each does the work of the rte_ function of its name. One that is NULL has nothing to do. */
struct source {
    /* Called until it first succeeds. It fills rte_self, and calls source_set_nodes. */
    int (*open)(void);
    void (*publish)(const struct buffer *card, uint16_t tcp_port);
    void (*lookup)(struct name name);
    void (*inquire)(struct name name);
    void (*notice)(const char *topic, const char *text);
    void (*abort)(int status, const char *cause); /* the process exits when this returns */
    void (*exit)(bool finalized);
};

extern const struct source source_daemon;
extern const struct source source_pmi;
extern const struct source source_alone;

void source_set_nodes(const struct node_run *runs, uint32_t run_count);

/* An open that finds a segment hands over its descriptor. */
void source_set_segment(int file);

/* The operations of a source that has no daemon to turn to. */
void source_inquire_nobody(struct name name);
void source_notice_by_log(const char *topic, const char *text);
