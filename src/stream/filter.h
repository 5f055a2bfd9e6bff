/* A filter on a stream, as a transport that wraps the stream's earlier one.
 *
 * The stream's own buffer and queue hold the program's bytes, and the link holds those below the
 * filter. Output counts as taken only once all that was made of it has left. So flushes, limits and
 * closing need to know nothing of filters. */
#ifndef LOOP_STREAM_FILTER_H
#define LOOP_STREAM_FILTER_H

#include "stream/stream.h"

#include <loop/filter.h>

/* How a filter's output ends. */
enum LOOP__ONE_BYTE loop__filter_ending {
    LOOP__END_BOTH,        /* with its closing message, and then the descriptor is shut down */
    LOOP__END_FILTER_ONLY, /* others use the descriptor too */
    LOOP__END_ABRUPTLY,    /* with no closing message, so that the output does not look whole */
};

struct loop_filter_link {
    struct loop__transport transport;
    const struct loop__transport *base; /* the descriptor's own */
    struct loop_filter_link *lower;     /* the filter that was pushed before this one, or NULL */
    const loop_filter *filter;
    void *state;
    loop_t *loop;
    struct loop__stream *stream;

    struct loop__buffer *input;       /* read from below, and not yet received by the filter */
    struct loop__output_queue output; /* sent by the filter, and not yet taken below */
    size_t encoded;     /* how much of the stream's output is in that, or has left unreported */
    size_t unsolicited; /* how much reading has added to it since it was last empty */

    int error;          /* the filter's, which sticks */
    int input_error;    /* from below */
    uint8_t reads_left; /* how often the running call may still read from below */
    enum loop__filter_ending ending;
    bool below_has_ended, input_has_ended, output_has_ended;
    bool has_more; /* a read would find something, and no event will say so */
};

static inline struct loop_filter_link *loop__top_filter(const struct loop__stream *stream) {
    if (!stream->transport->is_filter) return NULL;
    return LOOP__CONTAINER_OF((struct loop__transport *)stream->transport, struct loop_filter_link,
                              transport);
}

/* Makes a filter the stream's transport. Returns 0, or -ENOMEM with nothing changed. */
int loop__filter_install(loop_t *loop, struct loop__stream *stream, const loop_filter *filter,
                         void *state);

/* Gives the newest filter the input that the stream holds, and runs its handshake as far as it can
 * go. Returns 0, -EAGAIN or an error. */
int loop__filter_shake_hands(loop_t *loop, struct loop__stream *stream);

#endif
