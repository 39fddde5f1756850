#include "run/sync/request.h"

#include "base/alloc.h"

void put_sync_request(struct buffer *out, const struct sync_request *request)
{
    put_words(out, &request->paths);
    put_words(out, &request->excludes);
    put_string(out, request->head);
    put_string(out, request->store);
    put_string(out, request->probe);
    put_u8(out, request->clear);
}

void get_sync_request(struct reader *in, struct sync_request *request)
{
    *request = (struct sync_request){0};
    get_words(in, &request->paths);
    get_words(in, &request->excludes);
    request->head = xstrdup(get_string(in));
    request->store = xstrdup(get_string(in));
    request->probe = xstrdup(get_string(in));
    request->clear = get_u8(in);
    if (request->paths.count == 0)
        in->failed = true;
}
