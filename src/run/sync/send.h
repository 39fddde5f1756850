/* Home's side of the way out. */
#pragma once

/* In the clerk: lists the folder to the remotes that are open, and sends each the files that it
 * wants, until all are ready or have failed. A file is read once and crosses each link once,
 * whatever the number of hosts. Returns NULL, or an error of home's own to free. */
char *send_folder(void);
