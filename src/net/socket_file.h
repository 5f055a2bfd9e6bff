/* The file of a Unix socket: replacing a stale one, and removing a listener's own. */
#ifndef LOOP_SOCKET_FILE_H
#define LOOP_SOCKET_FILE_H

#include "core/layer.h"
#include "net/address.h"

/* Returns the path of the address's file, or NULL if it has none. */
static inline const char *loop__socket_path(const loop_address *address) {
    return loop__is_local(address) && address->local.sun_path[0] ? address->local.sun_path : NULL;
}

/* Removes the file if it is a socket that nobody has open, and otherwise returns -EADDRINUSE. */
int loop__socket_file_remove_stale(const loop_address *address);

/* Records which file has that path now. Returns NULL if there is no memory. Free the record with
 * loop__memory_free. */
struct loop__socket_file *loop__socket_file_record(loop_t *loop, const char *path);

/* Removes the file unless another has taken its name. The socket must still be open, so that no
 * other file can have been given its inode. */
void loop__socket_file_remove(const struct loop__socket_file *file);

#endif
