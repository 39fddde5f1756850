/* The ranks' cards. A card travels up to the head once. A lookup travels up until it meets the
 * card, or waits for it there, and the answer is kept at each step on its way down. */
#pragma once

#include "control/name.h"

/* The cards of a job on one node never leave it. Calls about a job that is not open do nothing. */
void cards_open(uint64_t job, bool spans_nodes);
void cards_close(uint64_t job);

/* A card from below, or from above. A rank has one for each round. An empty one from below says
 * that the rank has ended, and stands for every later round too. */
void cards_publish(struct name name, uint32_t round, struct reader card);
void cards_learn(struct name name, uint32_t round, struct reader card);

void cards_lookup_for_child(uint32_t child, struct name name, uint32_t round);

typedef void card_found(struct name asker, struct name name, uint32_t round, struct reader card);

/* The answer may come before this returns. The callback is the same in every call. */
void cards_lookup_for_rank(struct name asker, struct name name, uint32_t round, card_found *found);
