/* The lines of PMI-1 (Flux RFC 13), for server and client alike. A line is "cmd=NAME key=value ..."
 * and a newline; write one with buffer_printf. */
#pragma once

#include "control/rank.h"

enum {
    PMI_FIELDS_MAX = 8,
    /* What Skiff's server answers to get_maxes. A client must ask its own server. */
    PMI_KVSNAME_MAX = 256,
    PMI_KEY_MAX = 64,
    PMI_VALUE_MAX = 1024,
};

#define PMI_MAPPING_KEY "PMI_process_mapping"

struct pmi_line {
    size_t count;
    struct {
        const char *key;
        const char *value;
    } fields[PMI_FIELDS_MAX];
};

/* Splits text, which ends with NUL and has no newline, in place. The field "value" runs to the end
 * of the line. Words with no "=" and fields beyond PMI_FIELDS_MAX are dropped. */
void pmi_parse(char *text, struct pmi_line *line);

/* Returns NULL if the line has no such field. */
const char *pmi_field(const struct pmi_line *line, const char *key);

/* Returns a field that holds a decimal int, or the fallback. */
int pmi_number(const struct pmi_line *line, const char *key, int fallback);

/* Whether the line's cmd is this one. */
bool pmi_is(const struct pmi_line *line, const char *command);

/* Appends the value of PMI_process_mapping. Nodes must be numbered in order of first appearance. */
void pmi_format_mapping(struct buffer *out, const struct node_run *runs, size_t run_count);

/* Expands PMI_process_mapping, which repeats as needed, into runs that cover size ranks. Returns
 * NULL if the text is malformed; otherwise the caller frees the result. */
struct node_run *pmi_parse_mapping(const char *text, uint32_t size, uint32_t *run_count);
