/* A group of streams that their maker can count and end together, as a listener does.
 *
 * A stream has no room for a pointer, so it holds its group's number. */
#ifndef LOOP_STREAM_GROUP_H
#define LOOP_STREAM_GROUP_H

#include "stream/state.h"

struct loop__stream_group {
    /* A member has ended or has been disowned. It may free the group, but must not call the
     * program. */
    void (*on_leave)(loop_t *loop, struct loop__stream_group *group);
    size_t count;
    uint16_t number; /* from 1 */
};

/* Gives the group its number. Returns 0, -ENOMEM, or -EMFILE if the loop has 65,535 groups. */
int loop__stream_group_register(loop_t *loop, struct loop__stream_group *group);

/* The group must be empty. */
void loop__stream_group_unregister(loop_t *loop, const struct loop__stream_group *group);

static inline void loop__stream_group_join(struct loop__stream_group *group,
                                           struct loop__stream *stream) {
    stream->group = group->number;
    group->count++;
}

/* For a member that is ending. */
void loop__stream_group_leave(loop_t *loop, const struct loop__stream *stream);

/* Has each member's input end cleanly once it is idle. Those that have neither sent nor received
 * anything are left out, unless `even_if_unused` is set. The group may be gone afterwards. */
void loop__stream_group_end_when_idle(loop_t *loop, const struct loop__stream_group *group,
                                      bool even_if_unused);

/* Fails the open members with this error, and ends those that are closing. Returns how many it has
 * aborted, which leaves out any that only lingered. The group may be gone afterwards. */
size_t loop__stream_group_abort(loop_t *loop, const struct loop__stream_group *group, int error);

#endif
