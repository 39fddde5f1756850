#include "control/order.h"

#include "base/alloc.h"
#include "base/map.h"

#include <stdio.h>

const struct face_facts faces[FACE_COUNT] = {
    [FACE_ANY] = {"auto", NULL, false},
    [FACE_STANDARD] = {"standard", "libmpi_abi.so.1", true},
    [FACE_MPICH] = {"mpich", "libmpi.so.12", true},
    [FACE_OPENMPI] = {"openmpi", "libmpi.so.40", false},
    [FACE_NATIVE] = {"native", NULL, false},
};

static void put_labels(struct buffer *out, const struct file_label *labels, uint32_t count)
{
    put_u32(out, count);
    for (uint32_t i = 0; i < count; i++)
        put_file_label(out, &labels[i]);
}

static struct file_label *get_labels(struct reader *in, uint32_t *count)
{
    *count = get_count(in, 3 * sizeof(uint64_t));
    struct file_label *labels = xcalloc(*count, sizeof *labels);
    for (uint32_t i = 0; i < *count; i++)
        get_file_label(in, &labels[i]);
    return labels;
}

static void put_program(struct buffer *out, const struct order_program *program)
{
    put_words(out, &program->arguments);
    put_words(out, &program->environment);
    put_string(out, program->folder);
    put_u8(out, program->folder_required);
    put_string(out, program->search);
    put_u8(out, program->built_in);
    put_u32(out, program->executable_count);
    for (uint32_t i = 0; i < program->executable_count; i++) {
        put_u32(out, program->executables[i].argument);
        put_u8(out, program->executables[i].always_send);
        put_file_label(out, &program->executables[i].label);
    }
    put_labels(out, program->libraries, program->library_count);
}

static void get_program(struct reader *in, struct order_program *program)
{
    get_words(in, &program->arguments);
    get_words(in, &program->environment);
    program->folder = xstrdup(get_string(in));
    program->folder_required = get_u8(in);
    program->search = xstrdup(get_string(in));
    program->built_in = get_u8(in);
    program->executable_count = get_count(in, 3 * sizeof(uint64_t));
    program->executables = xcalloc(program->executable_count, sizeof *program->executables);
    for (uint32_t i = 0; i < program->executable_count; i++) {
        struct order_executable *executable = &program->executables[i];
        executable->argument = get_u32(in);
        executable->always_send = get_u8(in);
        get_file_label(in, &executable->label);
        if (executable->argument >= program->arguments.count)
            in->failed = true;
    }
    program->libraries = get_labels(in, &program->library_count);
    if (program->arguments.count == 0)
        in->failed = true;
}

static void put_runs(struct buffer *out, const struct order *order)
{
    put_u32(out, order->run_count);
    for (uint32_t i = 0; i < order->run_count; i++) {
        const struct order_run *run = &order->runs[i];
        put_u32(out, run->node);
        put_u32(out, run->machine);
        put_u32(out, run->program);
        put_u32(out, run->count);
        put_u8(out, run->crowded);
        put_u8(out, run->oversubscribed);
    }
}

static void get_runs(struct reader *in, struct order *order)
{
    order->run_count = get_count(in, 4 * sizeof(uint32_t));
    order->runs = xcalloc(order->run_count, sizeof *order->runs);
    uint64_t ranks = 0;
    for (uint32_t i = 0; i < order->run_count; i++) {
        struct order_run *run = &order->runs[i];
        run->node = get_u32(in);
        run->machine = get_u32(in);
        run->program = get_u32(in);
        run->count = get_u32(in);
        run->crowded = get_u8(in);
        run->oversubscribed = get_u8(in);
        ranks += run->count;
        if (run->program >= order->program_count)
            in->failed = true;
    }
    if (ranks != order->size || ranks > JOB_RANKS_MAX)
        in->failed = true;
}

static void put_binding(struct buffer *out, const struct binding_policy *binding)
{
    put_u8(out, (uint8_t)binding->map);
    put_u8(out, (uint8_t)binding->bind);
    put_u8(out, (uint8_t)binding->rank);
    put_u32(out, binding->map_group);
    put_u32(out, binding->group);
    put_u32(out, binding->width);
    put_u32(out, binding->block);
    put_u8(out, binding->threads_are_cores);
    put_u8(out, binding->overload);
    put_u8(out, binding->optional);
    put_u8(out, binding->ordered);
    put_u8(out, binding->in_turn);
    put_u8(out, binding->physical);
    put_string(out, binding->cpus);
    put_string(out, binding->user);
}

static void get_binding(struct reader *in, struct binding_policy *binding)
{
    binding->map = get_u8(in);
    binding->bind = get_u8(in);
    binding->rank = get_u8(in);
    binding->map_group = get_u32(in);
    binding->group = get_u32(in);
    binding->width = get_u32(in);
    binding->block = get_u32(in);
    binding->threads_are_cores = get_u8(in);
    binding->overload = get_u8(in);
    binding->optional = get_u8(in);
    binding->ordered = get_u8(in);
    binding->in_turn = get_u8(in);
    binding->physical = get_u8(in);
    snprintf(binding->cpus, sizeof binding->cpus, "%s", get_string(in));
    snprintf(binding->user, sizeof binding->user, "%s", get_string(in));
}

void put_order(struct buffer *out, const struct order *order)
{
    put_u32(out, order->size);
    put_u32(out, order->universe_size);
    buffer_append(out, order->key, sizeof order->key);
    put_u8(out, order->spawned);
    put_string(out, order->parent_port);
    put_u32(out, order->input_rank);
    put_u8(out, order->terminal);
    put_u8(out, order->merge_streams);
    put_u8(out, order->report_bindings);
    put_u8(out, order->report_starts);
    put_u8(out, order->always_send);
    put_u8(out, order->report_faces);
    put_u8(out, (uint8_t)order->face);
    put_binding(out, &order->binding);
    put_words(out, &order->node_bindings);
    put_words(out, &order->rank_slots);
    put_u64(out, order->stack_limit);
    put_u64(out, order->core_limit);
    put_words(out, &order->environment);
    put_u32(out, order->program_count);
    for (uint32_t i = 0; i < order->program_count; i++)
        put_program(out, &order->programs[i]);
    put_runs(out, order);
    put_labels(out, order->files, order->file_count);
}

bool get_order(struct reader *in, struct order *order)
{
    *order = (struct order){0};
    order->size = get_u32(in);
    order->universe_size = get_u32(in);
    get_bytes(in, sizeof order->key, order->key);
    order->spawned = get_u8(in);
    order->parent_port = xstrdup(get_string(in));
    order->input_rank = get_u32(in);
    order->terminal = get_u8(in);
    order->merge_streams = get_u8(in);
    order->report_bindings = get_u8(in);
    order->report_starts = get_u8(in);
    order->always_send = get_u8(in);
    order->report_faces = get_u8(in);
    order->face = get_u8(in);
    if (order->face >= FACE_COUNT)
        in->failed = true;
    get_binding(in, &order->binding);
    get_words(in, &order->node_bindings);
    get_words(in, &order->rank_slots);
    order->stack_limit = get_u64(in);
    order->core_limit = get_u64(in);
    get_words(in, &order->environment);
    order->program_count = get_count(in, 3 * sizeof(uint64_t));
    order->programs = xcalloc(order->program_count, sizeof *order->programs);
    for (uint32_t i = 0; i < order->program_count; i++)
        get_program(in, &order->programs[i]);
    get_runs(in, order);
    order->files = get_labels(in, &order->file_count);
    return !in->failed;
}

void order_free(struct order *order)
{
    for (uint32_t i = 0; i < order->program_count; i++) {
        words_free(&order->programs[i].arguments);
        words_free(&order->programs[i].environment);
        free(order->programs[i].folder);
        free(order->programs[i].search);
        free(order->programs[i].executables);
        free(order->programs[i].libraries);
    }
    words_free(&order->node_bindings);
    words_free(&order->rank_slots);
    words_free(&order->environment);
    free(order->parent_port);
    free(order->programs);
    free(order->runs);
    free(order->files);
    *order = (struct order){0};
}

struct node_run *order_machine_runs(const struct order *order, uint32_t *count)
{
    struct node_run *runs = xcalloc(order->run_count, sizeof *runs);
    struct map first_runs = {0};
    *count = 0;
    for (uint32_t i = 0; i < order->run_count; i++) {
        const struct order_run *run = &order->runs[i];
        const struct node_run *first = map_get(&first_runs, &run->machine, sizeof run->machine);
        uint32_t number = first ? first->node : (uint32_t)first_runs.count;
        if (*count == 0 || runs[*count - 1].node != number)
            runs[(*count)++].node = number;
        runs[*count - 1].count += run->count;
        if (!first)
            map_put(&first_runs, &run->machine, sizeof run->machine, &runs[*count - 1]);
    }
    map_clear(&first_runs, NULL);
    return runs;
}
