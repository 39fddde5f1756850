/* The compiler wrappers, and their answers to the questions that build systems ask. */
#include "base/alloc.h"
#include "base/log.h"
#include "base/version.h"
#include "base/words.h"
#include "run/kit/install.h"
#include "run/kit/kit.h"
#include "run/kit/modules.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The compilers that wrappers above this process are running, one a line. */
#define CALLERS_VARIABLE "SKIFF_COMPILING"

enum {
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127,
};

/* The parts of a command line, in their order. */
enum part {
    PART_COMPILER = 1 << 0, /* the compiler, and later the user's arguments */
    PART_COMPILE = 1 << 1,
    PART_LINK = 1 << 2,
    PART_INCLUDE_FOLDER = 1 << 3,
    PART_LIBRARY_FOLDER = 1 << 4,
    PART_LIBRARY_NAME = 1 << 5,
    PART_VERSION = 1 << 6,
    PARTS_OF_COMMAND = PART_COMPILER | PART_COMPILE | PART_LINK,
};

/* Open MPI's and MPICH's. Each takes one dash or two. */
static const struct {
    const char *option;
    unsigned parts;
} questions[] = {
    {"-show", PARTS_OF_COMMAND},
    {"-showme", PARTS_OF_COMMAND},
    {"-showme:compile", PART_COMPILE},
    {"-showme:link", PART_LINK},
    {"-showme:incdirs", PART_INCLUDE_FOLDER},
    {"-showme:libdirs", PART_LIBRARY_FOLDER},
    {"-showme:libs", PART_LIBRARY_NAME},
    {"-showme:version", PART_VERSION},
    {"-show-compile-info", PART_COMPILE},
    {"-show-link-info", PART_LINK},
    {"-compile-info", PART_COMPILER | PART_COMPILE},
    {"-compile_info", PART_COMPILER | PART_COMPILE},
    {"-link-info", PARTS_OF_COMMAND},
    {"-link_info", PARTS_OF_COMMAND},
};

/* CC itself is no use here: under "CC=mpicc ./configure" it names the wrapper. */
static const struct {
    const char *variables[3];
    const char *options[3];
    const char *usual;
} compilers[] = {
    [KIT_C] = {{"SKIFF_CC", "OMPI_CC", "MPICH_CC"}, {"-cc="}, "cc"},
    [KIT_CXX] = {{"SKIFF_CXX", "OMPI_CXX", "MPICH_CXX"}, {"-cxx="}, "c++"},
    [KIT_FORTRAN] = {{"SKIFF_FC", "OMPI_FC", "MPICH_FC"}, {"-fc=", "-f90=", "-f77="}, "gfortran"},
};

struct invocation {
    const char *compiler; /* one or more words */
    struct words command; /* those words, as they are run */
    char *modules;        /* Fortran's folder, or NULL */
    struct words arguments;
    unsigned question; /* 0 to run the compiler */
    bool has_input;
    bool stops_early; /* before linking */
    bool is_static;
};

static unsigned question_of(const char *argument)
{
    if (strncmp(argument, "--", 2) == 0)
        argument++;
    for (size_t i = 0; i < COUNT_OF(questions); i++)
        if (strcmp(argument, questions[i].option) == 0)
            return questions[i].parts;
    return 0;
}

static void note_argument(struct invocation *call, const char *argument)
{
    static const char *const early[] = {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"};
    for (size_t i = 0; i < COUNT_OF(early); i++)
        call->stops_early |= strcmp(argument, early[i]) == 0;
    call->is_static |= strcmp(argument, "-static") == 0 || strcmp(argument, "-static-pie") == 0;
    call->has_input |= argument[0] != '-' || !argument[1] || argument[1] == 'l' ||
                       strncmp(argument, "-Wl,", strlen("-Wl,")) == 0;
    words_add(&call->arguments, argument);
}

static bool is_blank(const char *text)
{
    return !text[strspn(text, " \t")];
}

static const char *chosen_compiler(enum kit_language language)
{
    for (size_t i = 0; i < COUNT_OF(compilers[language].variables); i++) {
        const char *value = getenv(compilers[language].variables[i]);
        if (value && !is_blank(value))
            return value;
    }
    return compilers[language].usual;
}

/* Returns NULL unless the argument names a compiler. */
static const char *compiler_in(const char *argument, enum kit_language language)
{
    for (size_t i = 0; i < COUNT_OF(compilers[language].options); i++) {
        const char *option = compilers[language].options[i];
        if (option && strncmp(argument, option, strlen(option)) == 0 &&
            !is_blank(argument + strlen(option)))
            return argument + strlen(option);
    }
    return NULL;
}

static struct invocation read_arguments(enum kit_language language, char **arguments)
{
    struct invocation call = {.compiler = chosen_compiler(language)};
    for (; *arguments; arguments++) {
        if (question_of(*arguments))
            call.question = question_of(*arguments);
        else if (compiler_in(*arguments, language))
            call.compiler = compiler_in(*arguments, language);
        else
            note_argument(&call, *arguments);
    }
    words_split(&call.command, call.compiler, " \t");
    return call;
}

static void add_libraries(struct words *line, const struct invocation *call, const char *option)
{
    if (call->modules) {
        words_take(line, xasprintf("%s" MODULES_LIBRARY, option));
        words_take(line, xasprintf("%smpifort_abi", option));
    }
    words_take(line, xasprintf("%smpi_abi", option));
}

static void add_folders(struct words *line, const struct invocation *call, const char *option,
                        const char *prefix, const char *name)
{
    words_take(line, xasprintf("%s%s/%s", option, prefix, name));
    if (call->modules)
        words_take(line, xasprintf("%s%s", option, call->modules));
}

/* A RUNPATH, unlike an RPATH, gives way to the library that a daemon offers. */
static void add_link_flags(struct words *line, const struct invocation *call, const char *prefix)
{
    add_folders(line, call, "-L", prefix, "lib");
    if (!call->is_static) {
        words_take(line, xasprintf("-Wl,-rpath,%s/lib", prefix));
        words_add(line, "-Wl,--enable-new-dtags");
    }
    add_libraries(line, call, "-l");
    if (call->is_static) {
        words_add(line, "-lm");
        words_add(line, "-Wl,--eh-frame-hdr"); /* the index by which a crash's stack is read */
    }
}

static struct words compose(const struct invocation *call, unsigned parts, const char *prefix)
{
    struct words line = {0};
    if (parts & PART_COMPILER)
        words_add_all(&line, &call->command);
    if (parts & PART_COMPILE)
        add_folders(&line, call, "-I", prefix, "include");
    if (parts & PART_COMPILER)
        words_add_all(&line, &call->arguments);
    if (parts & PART_LINK && !(parts & PART_COMPILER && call->stops_early))
        add_link_flags(&line, call, prefix);
    if (parts & PART_INCLUDE_FOLDER)
        add_folders(&line, call, "", prefix, "include");
    if (parts & PART_LIBRARY_FOLDER)
        add_folders(&line, call, "", prefix, "lib");
    if (parts & PART_LIBRARY_NAME)
        add_libraries(&line, call, "");
    if (parts & PART_VERSION)
        words_split(&line, "Skiff " SKIFF_VERSION, " ");
    return line;
}

/* CMake understands double quotes alone, and only after an option's own letters. */
static void print_word(const char *word)
{
    if (*word && !strpbrk(word, " \t\n\"'\\$`&|;<>()*?[]{}#~!")) {
        fputs(word, stdout);
        return;
    }
    if (strncmp(word, "-I", 2) == 0 || strncmp(word, "-L", 2) == 0) {
        printf("%.2s", word);
        word += 2;
    }
    putchar('"');
    for (; *word; word++)
        printf(strchr("\"\\$`", *word) ? "\\%c" : "%c", *word);
    putchar('"');
}

static int print_line(const struct words *line)
{
    for (size_t i = 0; i < line->count; i++) {
        print_word(line->items[i]);
        putchar(i + 1 < line->count ? ' ' : '\n');
    }
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* A wrapper that is itself called cc means the next one on PATH. The caller frees the result. */
static char *find_other_than_self(const char *name)
{
    struct stat self = {0};
    struct words folders = {0};
    char *found = NULL;
    stat("/proc/self/exe", &self);
    words_split(&folders, getenv("PATH") ? getenv("PATH") : "", ":");
    for (size_t i = 0; i < folders.count && !found; i++) {
        char *path = xasprintf("%s/%s", folders.items[i], name);
        struct stat file;
        if (stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0 &&
            (file.st_dev != self.st_dev || file.st_ino != self.st_ino))
            found = path;
        else
            free(path);
    }
    words_free(&folders);
    return found;
}

/* The way back may lead through ccache or a script, so only the environment can show it. Returns
 * false if this compiler is what has called us. */
static bool note_compiler(const char *compiler)
{
    struct words callers = {0};
    words_split(&callers, getenv(CALLERS_VARIABLE) ? getenv(CALLERS_VARIABLE) : "", "\n");
    bool is_new = !words_contain(&callers, compiler);
    words_add(&callers, compiler);
    char *text = words_join(&callers, "\n");
    setenv(CALLERS_VARIABLE, text, true);
    free(text);
    words_free(&callers);
    return is_new;
}

/* Returns false, having said why, if the compiler must not be run. */
static bool resolve(struct words *command, const char *compiler, enum kit_language language)
{
    if (!note_compiler(compiler)) {
        const char *const *variables = compilers[language].variables;
        log_say("the compiler \"%s\" leads back to this wrapper (name a real one in %s, %s or %s)",
                compiler, variables[0], variables[1], variables[2]);
        return false;
    }
    /* gcc finds its own parts by the name that it is called by. */
    char *path = compiler == compilers[language].usual ? find_other_than_self(compiler) : NULL;
    if (path) {
        free(command->items[0]);
        command->items[0] = path;
    }
    return true;
}

static int run_line(const struct words *line, enum kit_language language)
{
    execvp(line->items[0], line->items);
    int status = errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    log_say("cannot run the compiler %s: %m (install it, or name another in %s)", line->items[0],
            compilers[language].variables[0]);
    return status;
}

/* Returns false, having said why, if the call cannot go on. */
static bool prepare(struct invocation *call, enum kit_language language, const char *prefix)
{
    bool needs_modules = language == KIT_FORTRAN &&
                         (call->question ? call->question != PART_VERSION : call->has_input);
    if (call->question && !needs_modules)
        return true;
    if (!resolve(&call->command, call->compiler, language))
        return false;
    if (needs_modules)
        call->modules = modules_find(prefix, &call->command);
    return !needs_modules || call->modules;
}

int kit_compile(enum kit_language language, char **arguments)
{
    char *prefix = install_find();
    if (!prefix)
        return EXIT_FAILURE;

    int status = EXIT_FAILURE;
    struct invocation call = read_arguments(language, arguments);
    if (prepare(&call, language, prefix)) {
        /* A library would count as input, and turn "mpicc -v" into a link that has no main. */
        unsigned parts = call.has_input ? PARTS_OF_COMMAND : PART_COMPILER | PART_COMPILE;
        struct words line = compose(&call, call.question ? call.question : parts, prefix);
        status = call.question ? print_line(&line) : run_line(&line, language);
        words_free(&line);
    }
    words_free(&call.command);
    words_free(&call.arguments);
    free(call.modules);
    free(prefix);
    return status;
}
