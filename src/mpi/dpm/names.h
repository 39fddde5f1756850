/* Published names: one file each in a folder that the user's jobs share, with no server. The
 * publisher holds a lock on its file, so a name dies with its publisher. */
#pragma once

#include "mpi/dpm/port_name.h"

int names_publish(const char *service, const char *port);
int names_unpublish(const char *service, const char *port);
int names_look_up(const char *service, char port[PORT_NAME_SIZE]);
void names_withdraw_all(void);
