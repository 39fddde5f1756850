#include "mpi/rte/stack.h"

#include "base/compiler.h"

#include <backtrace.h>
#include <errno.h>
#include <inttypes.h>
#include <link.h>
#include <string.h>
#include <unwind.h>

enum {
    /* A deep stack is shown by its two ends. */
    INNER_FRAMES = 40,
    OUTER_FRAMES = 10,
    DEPTH_MAX = 1 << 20,
    /* How far below the stack pointer a function may write. */
    RED_ZONE = 4096,
};

/* libstdc++'s demangler in the form that allocates nothing. No header declares it. */
int __gcclibcxx_demangle_callback(const char *name,
                                  void (*take)(const char *piece, size_t size, void *text),
                                  void *text);

struct frame_run {
    uintptr_t address;
    unsigned count; /* above 1 where a function has called itself */
};

static struct {
    struct frame_run runs[INNER_FRAMES + OUTER_FRAMES]; /* the outer ones are a ring */
    size_t run_count;
    size_t depth;
    size_t left_out;
    size_t described;
    uintptr_t pointers[2]; /* the stack pointers of the innermost function and of its caller */
    bool jumped_astray;
    mcontext_t astray; /* the registers as they then were */
} stack;

static struct frame_run *run_at(size_t index)
{
    return &stack.runs[index < INNER_FRAMES ? index
                                            : INNER_FRAMES + (index - INNER_FRAMES) % OUTER_FRAMES];
}

static void add_frame(uintptr_t address)
{
    stack.depth++;
    if (stack.run_count && run_at(stack.run_count - 1)->address == address) {
        run_at(stack.run_count - 1)->count++;
        return;
    }
    struct frame_run *run = run_at(stack.run_count++);
    stack.left_out += run->count;
    *run = (struct frame_run){.address = address, .count = 1};
}

/* The handler's own frames come first. The one that it interrupted has an exact address, and each
 * after that the address to return to, which may belong to the next line. */
static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *seen_so_far)
{
    size_t *seen = seen_so_far;
    int exact = 0;
    uintptr_t address = _Unwind_GetIPInfo(frame, &exact);
    if (!address || (!exact && !*seen))
        return _URC_NO_REASON;
    if (*seen < COUNT_OF(stack.pointers))
        stack.pointers[*seen] = _Unwind_GetCFA(frame);
    if ((*seen)++ == stack.depth)
        add_frame(exact ? address : address - 1);
    return stack.depth < DEPTH_MAX ? _URC_NO_REASON : _URC_END_OF_STACK;
}

struct place {
    uintptr_t address;
    const char *object; /* NULL if the address is in no code that the loader knows */
    uintptr_t offset;
};

static int search_object(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct place *place = argument;
    uintptr_t offset = place->address - object->dlpi_addr;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            offset - segment->p_vaddr < segment->p_memsz) {
            place->object = *object->dlpi_name ? object->dlpi_name : program_invocation_name;
            place->offset = offset;
        }
    }
    return place->object != NULL;
}

static struct place place_of(uintptr_t address)
{
    struct place place = {.address = address};
    dl_iterate_phdr(search_object, &place);
    return place;
}

#if defined(__x86_64__)
#define PROGRAM_COUNTER gregs[REG_RIP]
#define FAULT_ADDRESS gregs[REG_CR2]
#define INSTRUCTION_MIN 1

/* Undoes the call, and returns the address that it was to return to. */
static uintptr_t pop_call(mcontext_t *machine)
{
    machine->gregs[REG_RSP] += sizeof(greg_t);
    return ((const uintptr_t *)machine->gregs[REG_RSP])[-1]; /* NOLINT(performance-no-int-to-ptr) */
}
#else
#define PROGRAM_COUNTER pc
#define FAULT_ADDRESS fault_address
#define INSTRUCTION_MIN 4

static uintptr_t pop_call(const mcontext_t *machine)
{
    return machine->regs[30];
}
#endif

/* After a call through a bad pointer there is no code to unwind, but the address to return to is at
 * hand. So the walk starts as if from inside the call instruction. */
static void prepare(mcontext_t *machine)
{
    uintptr_t address = machine->PROGRAM_COUNTER;
    if (address == (uintptr_t)machine->FAULT_ADDRESS && !place_of(address).object) {
        add_frame(address);
        stack.astray = *machine;
        stack.jumped_astray = true;
        address = pop_call(machine) - INSTRUCTION_MIN;
        machine->PROGRAM_COUNTER = (greg_t)address;
    }
    add_frame(address);
    stack.depth = 1;
}

void stack_restore(ucontext_t *context)
{
    if (stack.jumped_astray)
        context->uc_mcontext = stack.astray;
}

void stack_walk(ucontext_t *context)
{
    prepare(&context->uc_mcontext);
    _Unwind_Backtrace(visit_frame, &(size_t){0});
}

bool stack_overflowed_at(const void *address)
{
    return (uintptr_t)address + RED_ZONE >= stack.pointers[0] &&
           (uintptr_t)address < stack.pointers[1];
}

/* Describing */

struct description {
    void (*emit)(const char *line);
    struct backtrace_state *symbols; /* or NULL */
    const struct frame_run *run;
    char function[STACK_LINE_MAX / 2];
    bool has_line;
    bool reached_main;
};

static void ignore_error(void *description, const char *text, int number)
{
    (void)description;
    (void)text;
    (void)number;
}

static void append_to_function(const char *piece, size_t size, void *argument)
{
    struct description *description = argument;
    size_t used = strlen(description->function);
    snprintf(description->function + used, sizeof description->function - used, "%.*s", (int)size,
             piece);
}

static void set_function(struct description *description, const char *name)
{
    *description->function = '\0';
    if (!name)
        return;
    if (strncmp(name, "_Z", 2) != 0 ||
        __gcclibcxx_demangle_callback(name, append_to_function, description) != 0)
        snprintf(description->function, sizeof description->function, "%s", name);
    description->reached_main |= strcmp(name, "main") == 0;
}

static void take_symbol(void *description, uintptr_t address, const char *name, uintptr_t start,
                        uintptr_t size)
{
    (void)address;
    (void)start;
    (void)size;
    set_function(description, name);
}

static void emit_frame(struct description *description, const char *function, const char *where)
{
    static char line[STACK_LINE_MAX];
    char repeats[32] = "";
    set_function(description, function);
    if (!function && description->symbols)
        backtrace_syminfo(description->symbols, description->run->address, take_symbol,
                          ignore_error, description);
    if (description->run->count > 1)
        snprintf(repeats, sizeof repeats, ", %u times", description->run->count);
    snprintf(line, sizeof line, "%s%s%sat %s%s", *description->function ? "in " : "",
             description->function, *description->function ? " " : "", where, repeats);
    description->emit(line);
}

static char where[STACK_LINE_MAX / 3];

/* It is called once more for each function that was inlined at the address. */
static int take_line(void *argument, uintptr_t address, const char *file, int number,
                     const char *function)
{
    (void)address;
    struct description *description = argument;
    if (!file)
        return 0;
    snprintf(where, sizeof where, "%s:%d", file, number);
    description->has_line = true;
    emit_frame(description, function, where);
    return 0;
}

static void describe_run(struct description *description)
{
    uintptr_t address = description->run->address;
    description->has_line = false;
    if (description->symbols)
        backtrace_pcinfo(description->symbols, address, take_line, ignore_error, description);
    if (description->has_line)
        return;
    struct place place = place_of(address);
    if (place.object)
        snprintf(where, sizeof where, "%s+0x%" PRIxPTR, place.object, place.offset);
    else
        snprintf(where, sizeof where, "address 0x%" PRIxPTR, address);
    emit_frame(description, NULL, where);
}

void stack_describe(bool with_symbols, void (*emit)(const char *line))
{
    static struct description description;
    description.emit = emit;
    description.symbols = with_symbols ? backtrace_create_state(NULL, 0, ignore_error, NULL) : NULL;
    for (; stack.described < stack.run_count && !description.reached_main; stack.described++) {
        if (stack.described == INNER_FRAMES && stack.left_out) {
            snprintf(where, sizeof where, "... %zu more frames ...", stack.left_out);
            emit(where);
            stack.described = stack.run_count - OUTER_FRAMES;
        }
        description.run = run_at(stack.described);
        describe_run(&description);
    }
}
