/* What a forked child does with its parent's listeners and connection attempts. */
#ifndef LOOP_NET_FORK_H
#define LOOP_NET_FORK_H

#include "core/layer.h"

/* Has the loop handle them after a fork. Returns the list that every dial must be in, or NULL if
 * there is no memory. */
struct loop__link *loop__net_prepare_for_fork(loop_t *loop);

#endif
