/* Checks a socket that was opened elsewhere, before a listener or a UDP socket takes it. */
#ifndef LOOP_INHERIT_H
#define LOOP_INHERIT_H

#include <loop/net.h>

/* Returns 0 if fd is a socket of this type, in a known family, that no object of the loop owns.
 * Stores its local address. */
int loop__inherited_check(loop_t *loop, int fd, int type, loop_address *address);

/* Makes it non-blocking, and close-on-exec unless it is a standard descriptor. */
int loop__inherited_set_flags(int fd);

#endif
