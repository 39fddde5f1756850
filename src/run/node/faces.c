/* Which MPI library a rank's process gets: the daemon's answers to src/audit. */
#include "base/alloc.h"
#include "run/kit/kit.h"
#include "run/node/elf.h"
#include "run/node/fitness.h"
#include "run/node/node.h"
#include "run/tree/process.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct question {
    struct local_rank *rank;
    enum face held; /* what the process has so far */
    bool has_started;
    const char *name;
    struct loading loading;
};

struct answer {
    enum face face;
    char *path;    /* NULL to leave the search to the loader */
    char *refusal; /* or NULL */
};

static char *from_folder(const char *folder, const char *path)
{
    return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", folder, path);
}

/* A host's ranks ask the same, so each file is judged once in a job, unless it is rebuilt. */
static const struct fitness *judge(const struct question *question)
{
    static const struct fitness nothing_to_judge;
    struct loading loading = question->loading;
    if (!*loading.root)
        return &nothing_to_judge;
    char *program = from_folder(loading.folder, loading.program);
    char *root = from_folder(loading.folder, loading.root);
    loading.program = program;
    loading.root = root;
    struct stat status = {0};
    stat(root, &status);
    char *key = xasprintf("%s\n%s\n%s\n%jd.%ld", program, root, loading.library_path,
                          (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
    struct map *judged = &question->rank->job->judged;
    struct fitness *fitness = map_get(judged, key, strlen(key));
    if (!fitness) {
        fitness = xmalloc(sizeof *fitness);
        *fitness = fitness_judge(&loading);
        map_put(judged, key, strlen(key), fitness);
    }
    free(key);
    free(root);
    free(program);
    return fitness;
}

void faces_forget(struct local_job *job)
{
    map_each(entry, &job->judged)
        free(((struct fitness *)entry->value)->obstacle);
    map_clear(&job->judged, free);
}

/* The text is its own topic, so that it is shown once however many ranks and hosts say it. */
static void say_once(char *text)
{
    node_say(text, "%s", text);
    free(text);
}

void faces_report(const struct order *order, const char *program, enum face face)
{
    if (order->report_faces && face == FACE_NATIVE)
        say_once(xasprintf("%s keeps its own MPI library", basename(program)));
    else if (order->report_faces)
        say_once(xasprintf("%s gets the %s face", basename(program), faces[face].name));
}

/* The standard ABI is there so that the user can choose a library by LD_LIBRARY_PATH. */
static char *find_standard(const struct question *question, const char *ours)
{
    struct words folders = {0};
    words_split(&folders, question->loading.library_path, ":");
    char *found = NULL;
    for (size_t i = 0; i < folders.count && !found; i++) {
        char *path = xasprintf("%s/%s", folders.items[i], basename(ours));
        if (*path == '/' && access(path, R_OK) == 0)
            found = path;
        else
            free(path);
    }
    words_free(&folders);
    return found ? found : xstrdup(ours);
}

/* Returns NULL if the process can stay on the library that it was built for, and else why not. */
static const char *bar_to_own(const struct question *question, enum face face,
                              const struct fitness *fitness)
{
    const struct order *order = &question->rank->job->order;
    if (question->held != FACE_ANY)
        return "it has loaded Skiff's library already (try --abi native)";
    if (!fitness->has_own)
        return "this host lacks its own MPI";
    if (*order->parent_port)
        return "its own MPI cannot reach its parents";
    if (!faces[face].speaks_pmi && order->size > 1)
        return "its own MPI cannot join this job (start it with that MPI's mpirun)";
    return NULL;
}

/* Returns whether the process is to have Skiff's library. */
static bool vet(const struct question *question, enum face face, struct answer *answer)
{
    const char *program = basename(question->loading.program);
    const struct fitness *fitness = judge(question);
    const char *bar = fitness->obstacle ? bar_to_own(question, face, fitness) : NULL;
    if (fitness->obstacle && !bar) {
        say_once(xasprintf("%s stays on its own MPI library, since %s (--abi %s overrules that)",
                           program, fitness->obstacle, faces[face].name));
        answer->face = FACE_NATIVE;
    } else if (fitness->is_fatal) {
        answer->refusal = xasprintf("cannot run %s: %s, and %s", program, fitness->obstacle, bar);
    }
    return answer->face != FACE_NATIVE && !answer->refusal;
}

static struct answer decide(const struct question *question)
{
    struct answer answer = {.face = question->held};
    struct elf file = {0};
    if (strchr(question->name, '/')) {
        char *path = from_folder(question->loading.folder, question->name);
        elf_read(path, &file);
        free(path);
    }
    enum face face = FACE_ANY;
    const char *name = file.soname ? file.soname : question->name;
    const char *ours = fitness_library(name, &face);
    if (!ours && kit_has_library(name))
        node_say("unpack",
                 "%s: cannot write Skiff's %s in the cache, so programs must find their "
                 "own (make room there, or set XDG_CACHE_HOME)",
                 this_node.host, name);
    elf_free(&file);

    enum face forced = question->rank->job->order.face;
    if (face == FACE_ANY) {
        /* Another MPI's Fortran library, say, which must suit the C library that is there. */
        if (question->held != FACE_ANY && forced == FACE_ANY)
            vet(question, question->held, &answer);
    } else if (question->held != FACE_ANY && question->held != face) {
        answer.refusal = xasprintf("cannot run %s: it has the %s face, and asks for %s too",
                                   basename(question->loading.program), faces[question->held].name,
                                   basename(question->name));
    } else if (forced != FACE_ANY && forced != face) {
        answer.face = FACE_NATIVE;
    } else if (forced == face || vet(question, face, &answer)) {
        answer.face = face;
        answer.path = face == FACE_STANDARD ? find_standard(question, ours) : xstrdup(ours);
    }
    return answer;
}

/* A failed dlopen is the program's to deal with, and so is a failed child of the MPI program. */
static void refuse(const struct question *question, char *refusal)
{
    if (question->has_started || question->rank->in_mpi) {
        say_once(refusal);
        return;
    }
    rank_abort(question->rank, STATUS_NOT_FOUND, refusal);
    free(refusal);
}

/* A rank may run another MPI's launcher, whose processes are then no ranks of ours. */
static bool has_other_launcher(struct reader *body)
{
    const char *pmi_descriptor = get_string(body);
    const char *pmix_rank = get_string(body);
    return *pmix_rank ||
           (*pmi_descriptor && strtol(pmi_descriptor, NULL, 10) != PROCESS_EXTRA_DESCRIPTOR);
}

void faces_answer(struct reader *body, struct buffer *out)
{
    struct question question = {0};
    question.held = (enum face)min_size(get_u8(body), FACE_NATIVE);
    question.has_started = get_u8(body);
    char *dot = NULL;
    struct name name = {.job = strtoull(get_string(body), &dot, 16)};
    name.rank = *dot ? strtoull(dot + 1, NULL, 10) : NO_RANK;
    question.rank = job_find_rank(name);
    question.name = get_string(body);
    question.loading.program = get_string(body);
    question.loading.root = get_string(body);
    question.loading.folder = get_string(body);
    question.loading.library_path = get_string(body);

    struct answer answer = {.face = question.held};
    if (!has_other_launcher(body) && !body->failed && question.rank && question.held != FACE_NATIVE)
        answer = decide(&question);
    if (answer.face != question.held)
        faces_report(&question.rank->job->order, question.loading.program, answer.face);
    put_u8(out, (uint8_t)answer.face);
    put_u8(out, answer.refusal != NULL);
    put_string(out, answer.path ? answer.path : "");
    if (answer.refusal)
        refuse(&question, answer.refusal);
    free(answer.path);
}
