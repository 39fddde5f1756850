#include "run/tree/invitation.h"

#include "base/alloc.h"

#include <sodium.h>
#include <string.h>

char *invitation_format(const struct invitation *invitation)
{
    struct buffer bytes = {0};
    buffer_append(&bytes, invitation->key, sizeof invitation->key);
    put_u64(&bytes, invitation->host);
    put_u16(&bytes, invitation->port);
    put_u8(&bytes, (uint8_t)invitation->addresses.count);
    for (size_t i = 0; i < invitation->addresses.count; i++)
        put_address(&bytes, &invitation->addresses.items[i]);
    char *text = xmalloc(2 * bytes.size + 1);
    sodium_bin2hex(text, 2 * bytes.size + 1, (const uint8_t *)bytes.data, bytes.size);
    buffer_free(&bytes);
    return text;
}

bool invitation_parse(const char *text, struct invitation *invitation)
{
    uint8_t bytes[2 * sizeof *invitation];
    size_t size = 0;
    if (sodium_hex2bin(bytes, sizeof bytes, text, strlen(text), "\r", &size, NULL) != 0)
        return false;
    struct reader in = reader_of(bytes, size);
    get_bytes(&in, sizeof invitation->key, invitation->key);
    invitation->host = get_u64(&in);
    invitation->port = get_u16(&in);
    invitation->addresses.count = min_size(get_u8(&in), ADDRESS_COUNT_MAX);
    for (size_t i = 0; i < invitation->addresses.count; i++)
        invitation->addresses.items[i] = get_address(&in);
    return !in.failed;
}
