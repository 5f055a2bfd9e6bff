/* Filters: code that transforms a stream's bytes in both directions, such as TLS or compression.
 *
 * A filter is pushed onto a stream, which keeps its id. Every stream call then works on the
 * program's side of the filter, with the same limits, timeouts, backpressure and closing. The
 * library does all of the waiting and buffering, so a filter is a few functions that never block.
 * <loop/adapters/openssl.h> is an example. Filters can be stacked, and stay until the stream ends.
 *
 * A filtered stream cannot be disowned or pass descriptors: those calls fail with -ENOTSUP. If it
 * had unsent output or an unfinished handshake at a fork, it has failed with -ECANCELED in the
 * child. Otherwise one of the two processes may keep using it, but not both.
 */
#ifndef LIBLOOP_FILTER_H
#define LIBLOOP_FILTER_H

#include <loop/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Writing a filter ---- */

/* A filter's connection to the stream below it. It is valid until the filter's `release` is
 * called. */
typedef struct loop_filter_link loop_filter_link;

/* The largest number of bytes that one call of a filter's `write` receives. */
#define LOOP_FILTER_CHUNK 16384

/* The functions of one kind of filter. Fill it with designated initialisers. Only `read` and
 * `write` are required.
 *
 * These functions may run inside any call on the stream. They must not call the loop, except for
 * loop_filter_receive and loop_filter_send. An error that one returns fails the stream. */
typedef struct loop_filter {
    /* The name by which loop_stream_filter finds it. */
    const char *name;

    /* Advances the handshake as far as it can. Returns 0 when it is complete, -EAGAIN when
     * loop_filter_receive has returned that, or an error. */
    int (*handshake)(loop_filter_link *link, void *state);

    /* Decodes input into the buffer. Returns the number of bytes, 0 at a proper end of input,
     * -EAGAIN when loop_filter_receive has returned that, or an error. It may also send. */
    int64_t (*read)(loop_filter_link *link, void *state, void *buffer, size_t size);

    /* Encodes all of these bytes and sends the result. Returns 0 or an error. Writes that leave
     * together arrive here joined, in chunks of 1 to LOOP_FILTER_CHUNK bytes. */
    int (*write)(loop_filter_link *link, void *state, const void *data, size_t size);

    /* Sends the closing message, after the last output, for loop_shutdown or loop_close. Returns 0
     * or an error. It is not called for a stream that fails, is cancelled or is dropped. */
    int (*end)(loop_filter_link *link, void *state);

    /* Returns whether the filter has received bytes that `read` has not returned yet, decoded or
     * not. NULL means that it never has. */
    bool (*holds_input)(void *state);

    /* Frees the state, when the stream has ended or the filter could not be pushed. It must not use
     * the link. */
    void (*release)(void *state);

    /* Room to grow. Leave it zero. */
    void *reserved[4];
} loop_filter;

/* Takes up to `size` bytes from below, in `handshake` or `read`. Returns the number of bytes, 0 at
 * the end of input, or -EAGAIN. Input is read ahead, so asking for a few bytes is cheap. If the
 * connection has failed this returns -EAGAIN too, and the library reports the cause. */
LOOP_API int64_t loop_filter_receive(loop_filter_link *link, void *buffer, size_t size);

/* Copies bytes to be sent below, in `handshake`, `read`, `write` or `end`. Returns 0, or -ENOMEM,
 * which fails the stream. Bytes are discarded once the output has ended or failed. */
LOOP_API int loop_filter_send(loop_filter_link *link, const void *data, size_t size);

/* ---- Using a filter ---- */

/* The options of loop_stream_push_filter. Zero means the default. */
typedef struct loop_filter_options {
    /* How long the whole handshake may take. The default is 30 s. */
    loop_ns handshake_timeout;

    /* Closes the stream if the future fails, for a callback that has only the result. */
    bool close_on_failure;

    /* Room to grow. Leave it zero. */
    void *reserved[4];
} loop_filter_options;

/* Pushes a filter onto a stream and runs its handshake. `options` may be NULL, and `filter` must
 * outlast the stream. From this call on the library owns `state`, and releases it even on failure.
 *
 * Output that was written earlier is sent first, unfiltered. Input that the program has not
 * consumed goes through the filter. Until the future settles, reads and writes return -EBUSY.
 *
 * Settles with the stream's id. Fails with the filter's or the stream's error, -ETIMEDOUT, -EPIPE
 * after loop_shutdown, -ECONNABORTED if a graceful shutdown ends the handshake, or -EBUSY if the
 * stream has a reader, or a pump or a file is being sent to it. A data callback must call
 * loop_read_stop first. Any failure, even an interrupt, also fails the stream and discards its
 * unconsumed input, so that nothing is ever sent or read unfiltered by mistake. */
LOOP_FUTURE_API loop_future loop_stream_push_filter(loop_t *loop, loop_id stream,
                                                    const loop_filter *filter, void *state,
                                                    const loop_filter_options *options);

/* Returns the state of the latest filter with this name that was pushed onto the stream. Returns
 * NULL if there is none, or if the stream is closing or has ended. */
LOOP_API void *loop_stream_filter(loop_t *loop, loop_id stream, const char *name);

#ifdef __cplusplus
}
#endif

#endif
