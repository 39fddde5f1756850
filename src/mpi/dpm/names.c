/* A file is called by the BLAKE2b hash of its service's name, and holds "skiff-name 1", a newline,
 * and the port's name. Its publisher locks byte 0 to claim it, and byte 1 once it is written. */
#include "mpi/dpm/names.h"

#include "base/alloc.h"
#include "base/list.h"
#include "base/settings.h"
#include "mpi/rte/failure.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADING "skiff-name 1\n"

enum {
    HEADING_SIZE = sizeof HEADING - 1,
    HASH_SIZE = 20,
    BYTE_CLAIMED = 0,
    BYTE_WRITTEN = 1,
};

struct publication {
    struct list link;
    char *service;
    char *port;
    char *path;
    int file;
};

static struct list publications = LIST_INIT(publications);

static void make_folders(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    mkdir(path, S_IRWXU);
}

/* A port's name is a secret, and a false one would lead a client astray. */
static int vet_folder(const char *folder, int class)
{
    struct stat status;
    if (stat(folder, &status) < 0)
        return failure(class,
                       "cannot use %s for names: %m (set SKIFF_NAMES to a folder that the "
                       "hosts share)",
                       folder);
    if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
        return failure(class, "will not use %s for names: another user can write there", folder);
    return MPI_SUCCESS;
}

/* The caller frees *path, whether or not this fails. */
static int path_of(const char *service, int class, char **path)
{
    const char *chosen = setting_get(SETTING_NAMES);
    const char *home = getenv("HOME");
    *path = NULL;
    if (!chosen && !home)
        return failure(class, "there is no folder for names (set SKIFF_NAMES or HOME)");
    char *folder = chosen ? xstrdup(chosen) : xasprintf("%s/.local/state/skiff/names", home);
    make_folders(folder);
    int error = vet_folder(folder, class);

    unsigned char hash[HASH_SIZE];
    char hex[2 * HASH_SIZE + 1];
    crypto_generichash(hash, sizeof hash, (const unsigned char *)service, strlen(service), NULL, 0);
    *path = xasprintf("%s/%s", folder, sodium_bin2hex(hex, sizeof hex, hash, sizeof hash));
    free(folder);
    return error;
}

static struct flock lock_of(off_t byte)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

static bool take_lock(int file, off_t byte)
{
    struct flock lock = lock_of(byte);
    return fcntl(file, F_OFD_SETLK, &lock) == 0;
}

static bool is_locked(int file, off_t byte)
{
    struct flock lock = lock_of(byte);
    return fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* Returns the locked file, or -1 with errno set. */
static int claim(const char *path)
{
    for (;;) {
        int file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
        if (file < 0)
            return -1;
        struct stat status;
        bool locked = take_lock(file, BYTE_CLAIMED) && fstat(file, &status) == 0;
        /* The last publisher may have removed it between our opening and our locking. */
        if (locked && status.st_nlink > 0)
            return file;
        int error = errno;
        close(file);
        errno = error;
        if (!locked)
            return -1;
    }
}

static void withdraw(struct publication *publication)
{
    if (publication->path && publication->file >= 0) {
        unlink(publication->path);
        close(publication->file);
    }
    list_remove(&publication->link);
    free(publication->service);
    free(publication->port);
    free(publication->path);
    free(publication);
}

static int post(struct publication *publication)
{
    int error = path_of(publication->service, MPI_ERR_SERVICE, &publication->path);
    if (error)
        return error;
    int file = claim(publication->path);
    publication->file = file;
    if (file < 0 && errno == EAGAIN)
        return failure(MPI_ERR_SERVICE, "\"%s\" is already published", publication->service);
    if (file < 0 || ftruncate(file, 0) < 0 || dprintf(file, HEADING "%s", publication->port) < 0 ||
        !take_lock(file, BYTE_WRITTEN))
        return failure(MPI_ERR_SERVICE, "cannot write %s: %m", publication->path);
    return MPI_SUCCESS;
}

int names_publish(const char *service, const char *port)
{
    if (strlen(port) >= PORT_NAME_SIZE)
        return failure(MPI_ERR_PORT, "port_name is longer than any port's, which is %d characters",
                       PORT_NAME_SIZE - 1);
    struct publication *publication = xmalloc(sizeof *publication);
    *publication =
        (struct publication){.service = xstrdup(service), .port = xstrdup(port), .file = -1};
    list_append(&publications, &publication->link);
    int error = post(publication);
    if (error)
        withdraw(publication);
    return error;
}

int names_unpublish(const char *service, const char *port)
{
    list_each(publication, &publications, struct publication, link) {
        if (strcmp(publication->service, service) == 0 && strcmp(publication->port, port) == 0) {
            withdraw(publication);
            return MPI_SUCCESS;
        }
    }
    return failure(MPI_ERR_SERVICE, "this process has not published \"%s\" with that port",
                   service);
}

void names_withdraw_all(void)
{
    for (struct list *link; (link = list_shift(&publications));)
        withdraw(container_of(link, struct publication, link));
}

static bool read_port(const char *path, char port[PORT_NAME_SIZE])
{
    int file = open(path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0)
        return false;
    char text[HEADING_SIZE + PORT_NAME_SIZE] = "";
    bool found = is_locked(file, BYTE_WRITTEN) && read(file, text, sizeof text - 1) > 0 &&
                 strncmp(text, HEADING, HEADING_SIZE) == 0;
    close(file);
    if (found)
        memcpy(port, text + HEADING_SIZE, strlen(text + HEADING_SIZE) + 1);
    return found;
}

int names_look_up(const char *service, char port[PORT_NAME_SIZE])
{
    char *path;
    int error = path_of(service, MPI_ERR_NAME, &path);
    if (!error && !read_port(path, port))
        error = failure(MPI_ERR_NAME, "no living process has published \"%s\"", service);
    free(path);
    return error;
}
