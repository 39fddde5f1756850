#include "control/rank.h"

#include "base/alloc.h"

void put_welcome(struct buffer *out, const struct welcome *welcome)
{
    put_u32(out, welcome->size);
    put_u32(out, welcome->appnum);
    put_u32(out, welcome->universe_size);
    buffer_append(out, welcome->key, sizeof welcome->key);
    put_u8(out, welcome->crowded);
    put_string(out, welcome->host);
    put_string(out, welcome->parent_port);
    put_u32(out, welcome->run_count);
    for (uint32_t i = 0; i < welcome->run_count; i++) {
        put_u32(out, welcome->runs[i].node);
        put_u32(out, welcome->runs[i].count);
    }
}

bool get_welcome(struct reader *in, struct welcome *welcome)
{
    welcome->size = get_u32(in);
    welcome->appnum = get_u32(in);
    welcome->universe_size = get_u32(in);
    get_bytes(in, sizeof welcome->key, welcome->key);
    welcome->crowded = get_u8(in);
    welcome->host = get_string(in);
    welcome->parent_port = get_string(in);
    welcome->run_count = get_count(in, sizeof *welcome->runs);
    welcome->runs = xcalloc(welcome->run_count, sizeof *welcome->runs);

    uint64_t ranks = 0;
    for (uint32_t i = 0; i < welcome->run_count; i++) {
        welcome->runs[i].node = get_u32(in);
        welcome->runs[i].count = get_u32(in);
        ranks += welcome->runs[i].count;
    }
    return !in->failed && ranks == welcome->size;
}

void welcome_free(struct welcome *welcome)
{
    free(welcome->runs);
}

static void put_strings(struct buffer *out, uint32_t count, const char *const *strings)
{
    put_u32(out, count);
    for (uint32_t i = 0; i < count; i++)
        put_string(out, strings[i]);
}

/* The array ends with NULL. */
static const char **get_strings(struct reader *in, uint32_t *count)
{
    *count = get_count(in, sizeof(uint32_t));
    const char **strings = xcalloc(*count + 1, sizeof(char *));
    for (uint32_t i = 0; i < *count; i++)
        strings[i] = get_string(in);
    return strings;
}

void put_spawn_request(struct buffer *out, const struct spawn_request *request)
{
    put_u32(out, request->id);
    put_string(out, request->port);
    put_string(out, request->folder);
    put_u8(out, request->tolerate);
    put_u32(out, request->program_count);
    for (uint32_t i = 0; i < request->program_count; i++) {
        const struct spawn_program *program = &request->programs[i];
        put_u32(out, program->count);
        put_strings(out, program->argument_count, program->arguments);
        put_strings(out, program->info_count, program->info);
    }
}

bool get_spawn_request(struct reader *in, struct spawn_request *request)
{
    request->id = get_u32(in);
    request->port = get_string(in);
    request->folder = get_string(in);
    request->tolerate = get_u8(in);
    request->program_count = get_count(in, 3 * sizeof(uint32_t));
    request->programs = xcalloc(request->program_count, sizeof *request->programs);
    for (uint32_t i = 0; i < request->program_count; i++) {
        struct spawn_program *program = &request->programs[i];
        program->count = get_u32(in);
        program->arguments = get_strings(in, &program->argument_count);
        program->info = get_strings(in, &program->info_count);
        if (program->argument_count == 0 || program->info_count % 2)
            in->failed = true;
    }
    return !in->failed;
}

void spawn_request_free(struct spawn_request *request)
{
    for (uint32_t i = 0; i < request->program_count; i++) {
        free(request->programs[i].arguments);
        free(request->programs[i].info);
    }
    free(request->programs);
}

void put_spawn_result(struct buffer *out, const struct spawn_result *result)
{
    put_u32(out, result->id);
    put_u64(out, result->job);
    put_string(out, result->error);
    put_u32(out, result->program_count);
    for (uint32_t i = 0; i < result->program_count; i++)
        put_u32(out, result->started[i]);
    if (result->strangers)
        put_u8(out, true);
}

bool get_spawn_result(struct reader *in, struct spawn_result *result)
{
    result->id = get_u32(in);
    result->job = get_u64(in);
    result->error = get_string(in);
    result->program_count = get_count(in, sizeof *result->started);
    result->started = xcalloc(result->program_count, sizeof *result->started);
    for (uint32_t i = 0; i < result->program_count; i++)
        result->started[i] = get_u32(in);
    result->strangers = in->size && get_u8(in) == 1;
    return !in->failed;
}

void spawn_result_free(struct spawn_result *result)
{
    free(result->started);
}
