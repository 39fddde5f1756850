/* A PMI-1 line, and the process mapping in its value. */
#include "control/pmi.h"

#include <stdlib.h>

enum {
    RANKS = 50
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct buffer text = {0};
    struct pmi_line line;
    buffer_append(&text, bytes, size);
    pmi_parse(buffer_text(&text), &line);
    pmi_number(&line, "rc", 0);

    const char *value = pmi_field(&line, "value");
    uint32_t count = 0;
    uint32_t covered = 0;
    struct node_run *runs = value ? pmi_parse_mapping(value, RANKS, &count) : NULL;
    for (uint32_t i = 0; runs && i < count; i++)
        covered += runs[i].count;
    if (runs && covered != RANKS)
        abort();
    free(runs);
    buffer_free(&text);
    return 0;
}
