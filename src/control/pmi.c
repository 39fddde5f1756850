#include "control/pmi.h"

#include "base/alloc.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

void pmi_parse(char *text, struct pmi_line *line)
{
    line->count = 0;
    while (line->count < PMI_FIELDS_MAX) {
        char *key = text + strspn(text, " \t");
        if (!*key)
            return;
        text = key + strcspn(key, "= \t");
        if (*text != '=')
            continue;
        *text++ = '\0';
        line->fields[line->count].key = key;
        line->fields[line->count++].value = text;
        if (strcmp(key, "value") == 0)
            return;
        text += strcspn(text, " \t");
        if (*text)
            *text++ = '\0';
    }
}

const char *pmi_field(const struct pmi_line *line, const char *key)
{
    for (size_t i = 0; i < line->count; i++) {
        if (strcmp(line->fields[i].key, key) == 0)
            return line->fields[i].value;
    }
    return NULL;
}

int pmi_number(const struct pmi_line *line, const char *key, int fallback)
{
    const char *text = pmi_field(line, key);
    if (!text || !*text)
        return fallback;
    char *end = NULL;
    long value = strtol(text, &end, 10);
    return *end || value < INT_MIN || value > INT_MAX ? fallback : (int)value;
}

bool pmi_is(const struct pmi_line *line, const char *command)
{
    const char *own = pmi_field(line, "cmd");
    return own && strcmp(own, command) == 0;
}

/* "(first,nodes,ranks)": so many nodes in a row, each with so many ranks. */
struct block {
    uint32_t first;
    uint32_t nodes;
    uint32_t ranks;
};

void pmi_format_mapping(struct buffer *out, const struct node_run *runs, size_t run_count)
{
    buffer_printf(out, "(vector");
    for (size_t i = 0; i < run_count;) {
        struct block block = {runs[i].node, 0, runs[i].count};
        for (; i < run_count && runs[i].node == block.first + block.nodes &&
               runs[i].count == block.ranks;
             i++)
            block.nodes++;
        buffer_printf(out, ",(%u,%u,%u)", block.first, block.nodes, block.ranks);
    }
    buffer_printf(out, ")");
}

/* Consumes a number and the character that must follow it. */
static bool take_number(const char **text, char after, uint32_t *number)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end = NULL;
    unsigned long value = strtoul(*text, &end, 10);
    if (value > INT_MAX || *end != after)
        return false;
    *number = (uint32_t)value;
    *text = end + 1;
    return true;
}

static bool parse_blocks(const char *text, struct buffer *blocks)
{
    static const char opening[] = "(vector";
    if (strncmp(text, opening, strlen(opening)) != 0)
        return false;
    for (text += strlen(opening); strncmp(text, ",(", 2) == 0;) {
        struct block block;
        text += 2;
        if (!take_number(&text, ',', &block.first) || !take_number(&text, ',', &block.nodes) ||
            !take_number(&text, ')', &block.ranks) || !block.nodes || !block.ranks)
            return false;
        buffer_append(blocks, &block, sizeof block);
    }
    return *text == ')' && blocks->size > 0;
}

struct node_run *pmi_parse_mapping(const char *text, uint32_t size, uint32_t *run_count)
{
    struct buffer blocks = {0};
    struct buffer runs = {0};
    bool valid = parse_blocks(text, &blocks);
    for (size_t at = 0; valid && size > 0; at = (at + sizeof(struct block)) % blocks.size) {
        struct block block;
        memcpy(&block, blocks.data + at, sizeof block);
        for (uint32_t i = 0; i < block.nodes && size > 0; i++) {
            struct node_run run = {block.first + i, (uint32_t)min_size(block.ranks, size)};
            buffer_append(&runs, &run, sizeof run);
            size -= run.count;
        }
    }
    buffer_free(&blocks);
    *run_count = (uint32_t)(runs.size / sizeof(struct node_run));
    return (struct node_run *)runs.data;
}
