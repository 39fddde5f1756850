/* A hostfile, and a list of hosts. No name that is accepted may be an option or shell code. */
#include "base/alloc.h"
#include "run/plan/hosts.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void check_and_free(struct host_list *list, char *error)
{
    static const char dangerous[] = " \t\n\r;&|<>()$`\\\"'*?[]{}~#!=";
    for (uint32_t i = 0; i < list->count; i++) {
        const struct host *host = list->items[i];
        if (!*host->name || *host->name == '-' || *host->user == '-' ||
            strpbrk(host->name, dangerous) || strpbrk(host->user, dangerous))
            abort();
    }
    hosts_free(list);
    free(error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct buffer text = {0};
    struct host_list list = {0};
    buffer_append(&text, bytes, size);
    list.allows_relative = size % 2;
    check_and_free(&list, hosts_parse_file(&list, "hosts", &text));
    check_and_free(&list, hosts_parse_list(&list, buffer_text(&text)));
    buffer_free(&text);
    return 0;
}
