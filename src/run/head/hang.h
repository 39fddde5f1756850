/* The report on what the ranks are waiting for. */
#pragma once

#include "run/head/job.h"

/* Asks them, and reports soon. Then it calls back, unless done is NULL. */
void hang_report(void (*done)(void));
void hang_on_answer(struct job *job, uint32_t rank, const char *text);
