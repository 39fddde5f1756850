#include "run/node/fitness.h"

#include "base/alloc.h"
#include "base/map.h"
#include "run/kit/kit.h"
#include "run/node/elf.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

enum {
    /* A file that names so many is another language's binding, which names all, used or not. */
    BINDING_IMPORTS_MIN = 250,
};

struct stand_in {
    char *path;
    enum face face;
    struct elf elf;
};

static const struct stand_in *find_stand_in(const char *name)
{
    static struct map unpacked;
    struct stand_in *library = map_get(&unpacked, name, strlen(name));
    char *path = library ? NULL : kit_library(name);
    if (!path)
        return library;

    library = xcalloc(1, sizeof *library);
    library->path = path;
    map_put(&unpacked, name, strlen(name), library);
    elf_read_symbols(path, &library->elf);
    for (enum face face = FACE_STANDARD; face < FACE_NATIVE; face++) {
        if (strcmp(name, faces[face].library) == 0)
            library->face = face;
    }
    for (size_t i = 0; i < library->elf.needs.count; i++) {
        const struct stand_in *needed = find_stand_in(library->elf.needs.items[i]);
        if (needed && library->face == FACE_ANY)
            library->face = needed->face;
    }
    return library;
}

const char *fitness_library(const char *name, enum face *face)
{
    const struct stand_in *library = find_stand_in(name);
    *face = library ? library->face : FACE_ANY;
    return library ? library->path : NULL;
}

/* The files that the process would have, with Skiff's in the place of those that they stand for. */
struct survey {
    const struct loading *loading;
    struct words seen;  /* the names that have been asked for */
    struct words paths; /* of the files that are not Skiff's */
    struct elf *files;  /* as many */
    struct map defined;
    struct map absent;
    enum face face;
    bool is_incomplete; /* a file that may define more was not found */
    bool is_traced;
    struct linkage own; /* where the loader would find each by itself */
};

static const struct linkage *trace(struct survey *survey)
{
    if (!survey->is_traced)
        linkage_trace(survey->loading, &survey->own);
    survey->is_traced = true;
    return &survey->own;
}

static void add_names(struct map *set, const struct words *names)
{
    for (size_t i = 0; i < names->count; i++)
        map_put(set, names->items[i], strlen(names->items[i]), set);
}

/* A Fortran program reaches such a function under another name. Those that enqueue work on a GPU's
 * stream cannot be called without a GPU, which is an obstacle of its own. */
static void add_absent(struct survey *survey, const struct words *absent)
{
    struct words names = {0};
    for (size_t i = 0; i < absent->count; i++) {
        if (strstr(absent->items[i], "_enqueue"))
            continue;
        char *in_fortran = xasprintf("%s_", absent->items[i]);
        for (char *letter = in_fortran; *letter; letter++)
            *letter = (char)tolower(*letter);
        words_add(&names, absent->items[i]);
        words_take(&names, xasprintf("%sf08_", in_fortran));
        words_take(&names, in_fortran);
    }
    add_names(&survey->absent, &names);
    words_free(&names);
}

static void visit_needs(struct survey *survey, struct words needs);

static void visit_file(struct survey *survey, const char *path)
{
    survey->files = xreallocarray(survey->files, survey->paths.count + 1, sizeof *survey->files);
    struct elf *file = &survey->files[survey->paths.count];
    words_add(&survey->paths, path);
    elf_read_symbols(path, file);
    add_names(&survey->defined, &file->exports);
    visit_needs(survey, file->needs);
}

static void visit_needs(struct survey *survey, struct words needs)
{
    for (size_t i = 0; i < needs.count; i++) {
        const char *name = needs.items[i];
        if (words_contain(&survey->seen, name))
            continue;
        words_add(&survey->seen, name);
        const struct stand_in *ours = find_stand_in(name);
        if (ours) {
            survey->face = survey->face == FACE_ANY ? ours->face : survey->face;
            add_names(&survey->defined, &ours->elf.exports);
            add_absent(survey, &ours->elf.absent);
            visit_needs(survey, ours->elf.needs);
        } else if (!linkage_stays_at_home(name)) {
            const char *path = *name == '/' ? name : linkage_find(trace(survey), name);
            if (path)
                visit_file(survey, path);
            /* The loader lists a file once, however many names it has. */
            else if (!survey->own.found.count || words_contain(&survey->own.lacking, name))
                survey->is_incomplete = true;
        }
    }
}

/* Returns the first import that is in the set, or the first that is not. */
static char *find_import(const struct survey *survey, const struct map *set, bool is_in)
{
    for (size_t i = 0; i < survey->paths.count; i++) {
        const struct words *imports = &survey->files[i].imports;
        if (is_in && imports->count >= BINDING_IMPORTS_MIN)
            continue;
        for (size_t j = 0; j < imports->count; j++) {
            if ((map_get(set, imports->items[j], strlen(imports->items[j])) != NULL) == is_in)
                return xasprintf("%s needs %s, which Skiff lacks", basename(survey->paths.items[i]),
                                 imports->items[j]);
        }
    }
    return NULL;
}

static char *find_gpu(const struct survey *survey)
{
    static const char runtimes[] = "lib@(cuda|cudart|amdhip64|ze_loader|sycl|mpi_gtl_*).so*";
    const char *user = NULL;
    for (size_t i = 0; i < survey->seen.count && !user; i++) {
        if (fnmatch(runtimes, survey->seen.items[i], FNM_EXTMATCH) == 0)
            user = survey->seen.items[i];
    }
    for (size_t i = 0; i < survey->paths.count && !user; i++) {
        if (survey->files[i].has_gpu_code)
            user = basename(survey->paths.items[i]);
    }
    return user ? xasprintf("%s uses a GPU, whose memory Skiff cannot send", user) : NULL;
}

/* Only a DT_RPATH comes before the standard library that every rank has from Skiff. */
static bool has_own(struct survey *survey)
{
    if (survey->face == FACE_STANDARD)
        return survey->files[0].has_rpath;
    const struct linkage *own = trace(survey);
    return own->found.count && !own->lacking.count;
}

struct fitness fitness_judge(const struct loading *loading)
{
    struct survey survey = {.loading = loading};
    visit_file(&survey, loading->root);
    struct elf program = {0};
    if (strcmp(loading->program, loading->root) != 0)
        elf_read_symbols(loading->program, &program);
    add_names(&survey.defined, &program.exports);
    elf_free(&program);

    /* A missing file is for the loader to name. */
    struct fitness fitness = {.face = survey.face};
    if (!survey.is_incomplete)
        fitness.obstacle = find_import(&survey, &survey.defined, false);
    fitness.is_fatal = fitness.obstacle != NULL;
    if (!fitness.obstacle)
        fitness.obstacle = find_import(&survey, &survey.absent, true);
    if (!fitness.obstacle && survey.face != FACE_STANDARD)
        fitness.obstacle = find_gpu(&survey);
    fitness.has_own = fitness.obstacle && has_own(&survey);

    for (size_t i = 0; i < survey.paths.count; i++)
        elf_free(&survey.files[i]);
    free(survey.files);
    words_free(&survey.paths);
    words_free(&survey.seen);
    map_clear(&survey.defined, NULL);
    map_clear(&survey.absent, NULL);
    linkage_free(&survey.own);
    return fitness;
}
