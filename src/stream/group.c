/* A group of streams that their maker can count and end together, as a listener does. */
#include "stream/group.h"

#include "stream/stream.h"

/* ---- Numbers ---- */

static int grow(loop_t *loop, struct loop__group_table *table) {
    enum { FIRST_SIZE = 4 };
    if (table->size == UINT16_MAX) return -EMFILE;
    const size_t size = table->size ? loop__smaller(2 * table->size, UINT16_MAX) : FIRST_SIZE;
    struct loop__stream_group **groups = loop__memory_new(loop, size * sizeof(void *));
    if (!groups) return -ENOMEM;
    for (size_t i = 0; i < size; i++) groups[i] = i < table->size ? table->groups[i] : NULL;
    loop__memory_free(loop, table->groups);
    table->groups = groups;
    table->size = size;
    return 0;
}

int loop__stream_group_register(loop_t *loop, struct loop__stream_group *group) {
    struct loop__streams *streams = loop__streams_prepare(loop);
    if (!streams) return -ENOMEM;
    struct loop__group_table *table = &streams->groups;
    while (table->first_free < table->size && table->groups[table->first_free]) table->first_free++;
    const int result = table->first_free < table->size ? 0 : grow(loop, table);
    if (result < 0) return result;
    table->groups[table->first_free++] = group;
    group->number = (uint16_t)table->first_free;
    return 0;
}

void loop__stream_group_unregister(loop_t *loop, const struct loop__stream_group *group) {
    LOOP__ASSERT(group->count == 0);
    struct loop__group_table *table = &loop__streams_of(loop)->groups;
    table->groups[group->number - 1] = NULL;
    table->first_free = loop__smaller(table->first_free, group->number - 1U);
}

/* ---- Members ---- */

void loop__stream_group_leave(loop_t *loop, const struct loop__stream *stream) {
    struct loop__stream_group *group = loop__streams_of(loop)->groups.groups[stream->group - 1];
    group->count--;
    group->on_leave(loop, group);
}

/* *position starts at 0. */
static struct loop__stream *next_member(const loop_t *loop, uint16_t number, size_t *position) {
    for (struct loop__object *object = NULL; (object = loop__next_object(loop, position));) {
        struct loop__stream *stream = (struct loop__stream *)object;
        if (object->tag == LOOP__STREAM_TAG && stream->group == number) return stream;
    }
    return NULL;
}

void loop__stream_group_end_when_idle(loop_t *loop, const struct loop__stream_group *group,
                                      bool even_if_unused) {
    const uint16_t number = group->number;
    size_t position = 0;
    for (struct loop__stream *next = NULL; (next = next_member(loop, number, &position));) {
        if (!even_if_unused && !next->owes_reply && !next->output.written) continue;
        next->ends_when_idle = true;
        loop__stream_changed(loop, next);
    }
}

/* An open stream keeps its descriptor until the program closes it, but its peer should not have to
 * wait for that. Only Linux can reset a TCP connection without closing it. */
static void disconnect(const struct loop__stream *stream) {
    const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    if (loop__can_reset(stream)) {
        (void)connect(stream->watcher->fd, &nowhere, sizeof nowhere);
    } else if (!loop__is_shared(stream)) {
        shutdown(stream->watcher->fd, SHUT_RDWR);
    }
}

size_t loop__stream_group_abort(loop_t *loop, const struct loop__stream_group *group, int error) {
    const uint16_t number = group->number;
    size_t position = 0, aborted = 0;
    for (struct loop__stream *next = NULL; (next = next_member(loop, number, &position));) {
        if (next->phase >= LOOP__STREAM_LINGERING) {
            next->phase = LOOP__STREAM_DONE; /* the kernel delivers the rest */
        } else {
            aborted++;
            loop__stream_abort(loop, next, error);
            if (next->phase == LOOP__STREAM_OPEN) disconnect(next);
        }
        loop__stream_advance(loop, next);
    }
    return aborted;
}
