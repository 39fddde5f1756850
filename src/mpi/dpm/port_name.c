#include "mpi/dpm/port_name.h"

#include "base/map.h"
#include "mpi/rte/failure.h"

#include <sodium.h>
#include <string.h>

#define PREFIX "skiff1-"
#define SPACE " \t\r\n"

enum {
    PREFIX_SIZE = sizeof PREFIX - 1,
    BYTES_MAX = (PORT_NAME_SIZE - 1 - PREFIX_SIZE) / 4 * 3,
    CHECKSUM_SIZE = sizeof(uint32_t),
    ALPHABET = sodium_base64_VARIANT_URLSAFE_NO_PADDING,
};

void port_name_format(const struct card *card, char name[PORT_NAME_SIZE])
{
    struct buffer bytes = {0};
    put_card_core(&bytes, card, BYTES_MAX - CHECKSUM_SIZE);
    put_u32(&bytes, (uint32_t)hash_bytes(bytes.data, bytes.size));
    memcpy(name, PREFIX, PREFIX_SIZE);
    /* libsodium fills all the room that it is given, and the user's buffer may be exact. */
    sodium_bin2base64(name + PREFIX_SIZE, sodium_base64_encoded_len(bytes.size, ALPHABET),
                      (unsigned char *)bytes.data, bytes.size, ALPHABET);
    buffer_free(&bytes);
}

static bool decode(const char *text, struct card *card)
{
    unsigned char bytes[BYTES_MAX];
    size_t size = 0;
    if (sodium_base642bin(bytes, sizeof bytes, text, strlen(text), SPACE, &size, NULL, ALPHABET) ||
        size < CHECKSUM_SIZE)
        return false;
    size -= CHECKSUM_SIZE;
    struct reader core = reader_of(bytes, size);
    struct reader checksum = reader_of(bytes + size, CHECKSUM_SIZE);
    return get_u32(&checksum) == (uint32_t)hash_bytes(bytes, size) && get_card_core(&core, card);
}

int port_name_parse(const char *name, struct card *card)
{
    name += strspn(name, SPACE);
    if (strncmp(name, PREFIX, PREFIX_SIZE) != 0)
        return failure(MPI_ERR_PORT, "\"%.20s\" is not a port name from Skiff's MPI_Open_port",
                       name);
    if (!decode(name + PREFIX_SIZE, card))
        return failure(MPI_ERR_PORT, "the port name is damaged or cut short");
    return MPI_SUCCESS;
}
