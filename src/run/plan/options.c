#include "run/plan/options.h"

#include "base/alloc.h"
#include "run/plan/option_table.h"
#include "run/plan/policy.h"

#include <string.h>
#include <unistd.h>

enum {
    DEFAULT_FANOUT = 32,
    SYNC_CHILDREN_MAX = 4, /* a host's link carries the folder once for each */
    DEFAULT_LAUNCH_TIMEOUT = 60 * 1000,
    DEFAULT_DEAD_AFTER = 60 * 1000,
    DEFAULT_GRACE = 3 * 1000,
    DEFAULT_FIRST_PORT = 1024,
};

static const char *undashed(const char *word)
{
    return word + min_size(strspn(word, "-"), 2);
}

const char *parser_take(struct parser *parser)
{
    return *parser->next ? *parser->next++ : NULL;
}

char *parser_apply(struct parser *parser, const char *name, const char *value)
{
    const struct option *option = option_find(name);
    return option->apply(parser, option, value);
}

/* Open MPI 5 and Intel MPI can place each program in its own way. */
static char *apply_and_mind_placement(struct parser *parser, const struct option *option,
                                      const char *name, const char *value)
{
    struct options *options = parser->options;
    struct map_policy before = options->map;
    char *error = option->apply(parser, option, value);
    if (!error && parser->program != options->programs &&
        !policy_places_alike(&before, &options->map))
        words_take(
            &options->notices,
            xasprintf("%s holds for all the programs (a rankfile can place each in its own way)",
                      name));
    return error;
}

static char *apply_typed(struct parser *parser, const char *name, const char *value)
{
    const struct option *option = option_find(undashed(name));
    if (!option)
        return option_suggest(name);
    if (option->apply == option_refuse)
        return text_locate(name, option_refuse(parser, option, value));
    if (value && !option->value)
        return xasprintf("%s takes no value", name);
    if (!value && option->value && !(value = parser_take(parser)))
        return xasprintf("%s needs a value: %s %s", name, name, option->value);
    if (option_is_hydras(option))
        parser->options->map.in_rounds = true;
    return text_locate(name, apply_and_mind_placement(parser, option, name, value));
}

static char *parse_option(struct parser *parser, const char *word)
{
    size_t size = strcspn(word, "=");
    char *name = xstrndup(word, size);
    char *error = apply_typed(parser, name, word[size] ? word + size + 1 : NULL);
    free(name);
    return error;
}

static void add_program(struct parser *parser)
{
    struct options *options = parser->options;
    options->programs =
        xreallocarray(options->programs, options->program_count + 1, sizeof *options->programs);
    parser->program = &options->programs[options->program_count++];
    *parser->program = (struct program_options){0};
}

/* Parses "options program arguments", any number of times between colons. */
static char *parse_words(struct parser *parser, char *const *words)
{
    parser->next = words;
    bool in_options = true;
    char *error = NULL;
    for (const char *word = NULL; !error && (word = parser_take(parser));) {
        if (strcmp(word, ":") == 0) {
            add_program(parser);
            in_options = true;
        } else if (in_options && strcmp(word, "--") == 0) {
            in_options = false;
        } else if (in_options && word[0] == '-') {
            error = parse_option(parser, word);
        } else {
            words_add(&parser->program->arguments, word);
            in_options = false;
        }
    }
    return error;
}

static char *parse_program_line(void *context, char *line)
{
    struct parser *parser = context;
    struct words words = {0};
    char *error = text_split_command(line, &words);
    if (!error && words.count) {
        if (parser->program->arguments.count)
            add_program(parser);
        error = parse_words(parser, words.items);
    }
    if (!error && parser->program_file)
        error = xstrdup("one file of programs cannot name another");
    words_free(&words);
    return error;
}

static char *parse_program_file(struct parser *parser)
{
    char *path = parser->program_file;
    parser->program_file = NULL;
    struct buffer text = {0};
    char *error = text_read_file("file of programs", path, &text);
    if (!error)
        error = text_each_line(path, &text, parse_program_line, parser);
    buffer_free(&text);
    free(path);
    return error;
}

static bool launches(const struct options *options)
{
    return options->action == ACTION_RUN || options->action >= ACTION_PINGPONG;
}

static char *check_programs(const struct options *options)
{
    bool runs = options->action == ACTION_RUN;
    for (uint32_t i = 0; i < options->program_count; i++) {
        if (runs && !options->programs[i].arguments.count)
            return xstrdup(options->program_count > 1
                               ? "a colon must stand between two programs"
                               : "no program to run (--help shows how to give one)");
    }
    if (!runs && options->program_count > 1)
        return xasprintf("%s cannot be one of several programs",
                         options->action_arguments.items[0]);
    return NULL;
}

/* Daemons run the agent too, from other folders. */
static void anchor(char **command)
{
    char *here = **command != '/' && strchr(*command, '/') ? getcwd(NULL, 0) : NULL;
    if (!here)
        return;
    char *path = xasprintf("%s/%s", here, *command);
    free(*command);
    free(here);
    *command = path;
}

/* Settles what depends on several options, whatever their order. */
static char *conclude(struct parser *parser)
{
    struct options *options = parser->options;
    if (!options->agent.count)
        words_add(&options->agent, "ssh");
    words_add_all(&options->agent, &options->agent_arguments);
    anchor(&options->agent.items[0]);
    uint32_t usual = options->sync_folder ? SYNC_CHILDREN_MAX : DEFAULT_FANOUT;
    options->children_max = options->fanout ? options->fanout : usual;
    options->fanout = options->fanout ? options->fanout : DEFAULT_FANOUT;
    mca_conclude(parser);
    defaults_conclude(parser);
    options->display_map = options->display_map || options->dry_run;

    if (options->action == ACTION_CHECK) {
        policy_forget_map(&options->map);
        options->map.binding = (struct binding_policy){.bind = LEVEL_NONE};
        options->skip_dead_hosts = true;
    }
    if ((options->action == ACTION_CHECK || options->action == ACTION_PINGPONG) &&
        options->map.oversubscription == OVERSUBSCRIBE_NOTICE)
        options->map.oversubscription = OVERSUBSCRIBE_ALLOW;

    if (options->port_first || options->port_count) {
        size_t first = options->port_first ? options->port_first : DEFAULT_FIRST_PORT;
        size_t last = options->port_count ? first + options->port_count - 1 : UINT16_MAX;
        words_take(&options->environment,
                   xasprintf("%s=%zu-%zu", settings[SETTING_TCP_PORTS].variable, first,
                             min_size(last, UINT16_MAX)));
    }
    char *error = check_programs(options);
    return error || !launches(options) ? error : policy_check(&options->map);
}

char *options_parse(char *const *arguments, char *const *environment, struct options *options)
{
    *options = (struct options){
        .launch_timeout = DEFAULT_LAUNCH_TIMEOUT,
        .dead_after = DEFAULT_DEAD_AFTER,
        .grace = DEFAULT_GRACE,
    };
    struct parser parser = {.options = options, .environment = environment};
    add_program(&parser);
    char *variable_error = defaults_read(&parser);
    char *error = parse_words(&parser, arguments);
    if (!error && parser.program_file)
        error = parse_program_file(&parser);
    free(parser.program_file);

    /* A bad variable is no reason not to compile, or not to print help. */
    if (!error && variable_error && launches(options))
        error = xstrdup(variable_error);
    if (!error)
        error = conclude(&parser);
    free(variable_error);
    free(parser.btl);
    return error;
}

void options_free(struct options *options)
{
    for (uint32_t i = 0; i < options->program_count; i++) {
        struct program_options *program = &options->programs[i];
        words_free(&program->arguments);
        words_free(&program->environment);
        words_free(&program->withheld);
        free(program->folder);
        free(program->search);
        free(program->hostfile);
        hosts_free(&program->hosts);
    }
    free(options->programs);
    free(options->default_hostfile);
    output_options_free(&options->output);
    words_free(&options->action_arguments);
    words_free(&options->agent);
    words_free(&options->agent_arguments);
    words_free(&options->environment);
    words_free(&options->preload_files);
    words_free(&options->withheld);
    words_free(&options->notices);
    words_free(&options->sync_excludes);
    free(options->sync_folder);
    free(options->profile_json);
    words_free(&options->ignored_keys);
}
