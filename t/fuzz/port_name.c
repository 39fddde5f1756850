/* Any text is safe to parse as a port's name, and any card makes a name that parses. */
#include "mpi/dpm/port_name.h"
#include "base/alloc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct card card;
    char *text = xasprintf("skiff1-%.*s", (int)size, size ? (const char *)data : "");
    port_name_parse(text, &card);
    port_name_parse(text + sizeof "skiff1", &card);
    free(text);

    if (get_card(reader_of(data, size), &card)) {
        char name[PORT_NAME_SIZE];
        struct card copy;
        port_name_format(&card, name);
        if (port_name_parse(name, &copy) != 0 || !name_equal(copy.name, card.name))
            abort();
    }
    return 0;
}
