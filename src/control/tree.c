#include "control/tree.h"

#include "base/alloc.h"

#include <stdio.h>
#include <string.h>

void put_tree_settings(struct buffer *out, const struct tree_settings *settings)
{
    put_words(out, &settings->agent);
    put_words(out, &settings->batch_agent);
    put_string(out, settings->binary);
    put_u16(out, settings->first_port);
    put_u16(out, settings->last_port);
    put_u32(out, settings->dead_after);
    put_u32(out, settings->grace);
    put_u32(out, settings->credit);
    put_u8(out, settings->count_caches);
}

void get_tree_settings(struct reader *in, struct tree_settings *settings)
{
    get_words(in, &settings->agent);
    get_words(in, &settings->batch_agent);
    settings->binary = xstrdup(get_string(in));
    settings->first_port = get_u16(in);
    settings->last_port = get_u16(in);
    settings->dead_after = get_u32(in);
    settings->grace = get_u32(in);
    settings->credit = get_u32(in);
    settings->count_caches = get_u8(in);
}

void put_branch_target(struct buffer *out, const struct branch_target *target)
{
    put_u32(out, target->node);
    put_string(out, target->host);
    put_string(out, target->user);
    put_u16(out, target->port);
    put_u8(out, (uint8_t)target->way);
    put_string(out, target->invitation);
    put_u32(out, target->patience);
    put_u8(out, target->survey);
}

void get_branch_target(struct reader *in, struct branch_target *target)
{
    target->node = get_u32(in);
    target->host = get_string(in);
    target->user = get_string(in);
    target->port = get_u16(in);
    target->way = get_u8(in);
    target->invitation = get_string(in);
    target->patience = get_u32(in);
    target->survey = get_u8(in);
}

void put_node_facts(struct buffer *out, const struct node_facts *facts)
{
    put_u64(out, facts->identity);
    put_u64(out, facts->kernel);
    put_u32(out, facts->threads);
    put_u32(out, facts->cores);
    put_u32(out, facts->numas);
    put_u32(out, facts->packages);
    for (size_t i = 0; i < COUNT_OF(facts->caches); i++)
        put_u32(out, facts->caches[i]);
    put_u32(out, facts->kernel_threads);
}

void get_node_facts(struct reader *in, struct node_facts *facts)
{
    facts->identity = get_u64(in);
    facts->kernel = get_u64(in);
    facts->threads = get_u32(in);
    facts->cores = get_u32(in);
    facts->numas = get_u32(in);
    facts->packages = get_u32(in);
    for (size_t i = 0; i < COUNT_OF(facts->caches); i++)
        facts->caches[i] = get_u32(in);
    facts->kernel_threads = get_u32(in);
}

void put_inquiry(struct buffer *out, const struct inquiry *inquiry)
{
    put_name(out, inquiry->asker);
    put_name(out, inquiry->subject);
    put_u32(out, inquiry->round);
}

struct inquiry get_inquiry(struct reader *in)
{
    struct inquiry inquiry = {.asker = get_name(in)};
    inquiry.subject = get_name(in);
    inquiry.round = get_u32(in);
    return inquiry;
}

void put_file_label(struct buffer *out, const struct file_label *label)
{
    put_u64(out, label->id);
    put_u64(out, label->size);
    put_u64(out, label->fingerprint);
    put_u32(out, label->mode);
    put_string(out, label->name);
}

void get_file_label(struct reader *in, struct file_label *label)
{
    label->id = get_u64(in);
    label->size = get_u64(in);
    label->fingerprint = get_u64(in);
    label->mode = get_u32(in);
    snprintf(label->name, sizeof label->name, "%s", get_string(in));
    if (strchr(label->name, '/'))
        in->failed = true;
}
