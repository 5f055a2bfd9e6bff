/* Moves bytes from one stream to another inside the kernel, where the system can do that. */
#ifndef LOOP_SPLICE_H
#define LOOP_SPLICE_H

#include "stream/stream.h"

/* Whether the stream is a socket or a pipe whose descriptor carries exactly the stream's bytes. */
static inline bool loop__is_plain(const struct loop__stream *stream) {
    return stream->transport == &loop__tcp_transport ||
           stream->transport == &loop__unix_transport || stream->transport == &loop__pipe_transport;
}

/* Whether it is also sure not to block. This may make a system call. */
bool loop__can_splice(const struct loop__stream *stream);

/* Moves what `from` has received to `to`, whose queue is empty and which accepts writes. Whatever
 * the kernel does not take joins that queue. Returns the number of bytes, or 0 if the caller must
 * read in the usual way instead. A failure is recorded in the stream that had it. */
size_t loop__splice(loop_t *loop, struct loop__stream *from, struct loop__stream *to);

/* Closes the pipe that loop__splice uses, if it is open. */
void loop__splice_close_pipe(loop_t *loop, struct loop__streams *streams);

#endif
