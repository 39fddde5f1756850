/* A port's name is a card in shell-safe characters: "skiff1-", then, in URL-safe base 64, the
 * card's core and a checksum. The card's key is the port's own secret. */
#pragma once

#include "mpi/link/card.h"

/* With the NUL. It is MPICH's limit, which is the smaller of the two ABIs'. */
enum {
    PORT_NAME_SIZE = 256
};

/* Addresses that do not fit are left out, from the last. */
void port_name_format(const struct card *card, char name[PORT_NAME_SIZE]);

/* White space around the name is ignored. It fails with MPI_ERR_PORT. */
int port_name_parse(const char *name, struct card *card);
