#include "run/sync/clerk.h"

#include "base/alloc.h"

#include <sodium.h>
#include <uv.h>

static struct {
    void (*work)(void);
    void (*heard)(const struct letter *letter);
    uv_mutex_t lock; /* of the two lists */
    uv_cond_t given;
    uv_async_t posted;
    struct list in;
    struct list out;
    struct letter *taken;
} clerk = {.in = LIST_INIT(clerk.in), .out = LIST_INIT(clerk.out)};

static void letter_destroy(struct letter *letter)
{
    if (!letter)
        return;
    buffer_free(&letter->audience);
    buffer_free(&letter->body);
    free(letter);
}

static void enqueue(struct list *queue, const struct letter *letter)
{
    struct letter *own = xmemdup(letter, sizeof *letter);
    uv_mutex_lock(&clerk.lock);
    list_append(queue, &own->link);
    uv_mutex_unlock(&clerk.lock);
}

static struct letter *dequeue(struct list *queue, uv_cond_t *filled)
{
    uv_mutex_lock(&clerk.lock);
    while (filled && list_empty(queue))
        uv_cond_wait(filled, &clerk.lock);
    struct list *link = list_shift(queue);
    uv_mutex_unlock(&clerk.lock);
    return link ? container_of(link, struct letter, link) : NULL;
}

static void on_posted(uv_async_t *handle)
{
    (void)handle;
    for (struct letter *letter = NULL; (letter = dequeue(&clerk.out, NULL));) {
        clerk.heard(letter);
        letter_destroy(letter);
    }
}

static void serve(void *argument)
{
    (void)argument;
    clerk.work();
    for (struct reader late;;)
        clerk_take(NULL, &late);
}

char *clerk_start(void (*work)(void), void (*heard)(const struct letter *letter))
{
    if (sodium_init() < 0)
        return xstrdup("cannot start libsodium");
    clerk.work = work;
    clerk.heard = heard;
    uv_mutex_init(&clerk.lock);
    uv_cond_init(&clerk.given);
    uv_async_init(uv_default_loop(), &clerk.posted, on_posted);
    uv_thread_t thread;
    int error = uv_thread_create(&thread, serve, NULL);
    return error
               ? xasprintf("cannot start a thread: %s (raise ulimit -u or -v)", uv_strerror(error))
               : NULL;
}

void clerk_give(uint8_t type, uint32_t node, struct reader body)
{
    struct letter letter = {.type = type, .node = node};
    buffer_append(&letter.body, body.data, body.size);
    enqueue(&clerk.in, &letter);
    uv_cond_signal(&clerk.given);
}

uint8_t clerk_take(uint32_t *node, struct reader *body)
{
    letter_destroy(clerk.taken);
    clerk.taken = dequeue(&clerk.in, &clerk.given);
    if (node)
        *node = clerk.taken->node;
    *body = reader_of(clerk.taken->body.data, clerk.taken->body.size);
    return clerk.taken->type;
}

void clerk_post(struct letter letter)
{
    enqueue(&clerk.out, &letter);
    uv_async_send(&clerk.posted);
}

void clerk_send(uint8_t type, struct buffer *body)
{
    clerk_post((struct letter){.type = type, .body = body ? *body : (struct buffer){0}});
    if (body)
        *body = (struct buffer){0};
}

void clerk_send_text(uint8_t type, uint32_t node, const char *text)
{
    struct letter letter = {.type = type, .node = node};
    put_string(&letter.body, text);
    clerk_post(letter);
}
