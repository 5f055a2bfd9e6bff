/* Streams: TCP and Unix sockets, pipes, terminals and files, behind one kind of id.
 *
 * A stream is made here or by <loop/net.h>, and ends by loop_close or loop_cancel. It is work while
 * it is being read, has output to send, or is closing. No call raises SIGPIPE.
 *
 * Errors stick. Once a stream has failed, every later write gives that error, and so does reading
 * after the bytes that had arrived. It must still be closed. A call that is given a negative id
 * passes that error on, and one on a stream that is closing gives -EBADF.
 *
 * loop_cancel aborts a stream: unsent output is discarded and a TCP peer sees a reset. loop_free
 * waits for closing streams, closes borrowed ones, and drops the rest; if that discards output,
 * a TCP peer sees a reset, and for a pipe or terminal the error handler is told.
 *
 * In a forked child, inherited streams have no unsent output and behave as borrowed ones.
 */
#ifndef LIBLOOP_STREAM_H
#define LIBLOOP_STREAM_H

#include <loop/future.h>

#include <stdarg.h>
#include <sys/uio.h>

#ifdef __GNUC__
#define LOOP_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#else
#define LOOP_PRINTF(format_index, first)
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Making a stream ---- */

/* Makes a stream that owns fd: a connected stream socket, a pipe, a terminal or a file. The flags
 * of fd's open file are never changed, so a pipe or terminal may be opened again in its place.
 * Above 2, fd becomes close-on-exec. Files are read and written on the loop's thread. If this call
 * fails, fd is still the caller's. Any other kind of socket is -EPROTOTYPE. */
LOOP_API loop_id loop_stream_adopt(loop_t *loop, int fd);

/* The same, on a duplicate of a descriptor that others use too, such as standard input or output.
 * Closing or cancelling the stream leaves fd and its connection as they are. */
LOOP_API loop_id loop_stream_borrow(loop_t *loop, int fd);

/* Make two streams: the reading and the writing end of a pipe, or a pair of Unix sockets. */
LOOP_API int loop_pipe(loop_t *loop, loop_id ends[2]);
LOOP_API int loop_socket_pair(loop_t *loop, loop_id ends[2]);

/* The stream's descriptor, for socket options and the like. Do not read, write or close it. */
LOOP_API int loop_stream_fd(loop_t *loop, loop_id stream);

/* Ends the stream and gives its descriptor, still connected, to the caller. Gives -EBUSY while it
 * is being read or holds any input or output, and the error of a stream that has failed. */
LOOP_API int loop_stream_disown(loop_t *loop, loop_id stream);

/* ---- Limits ---- */

/* Zero means the default. */
typedef struct loop_stream_limits {
    /* Above this many unsent bytes loop_drain waits, and a stream that came from a listener is not
     * read, until its peer catches up. The default is 64 KB. It is kept below most_unsent. */
    size_t high_mark;

    /* A write of any size is taken while fewer bytes than this are unsent. Otherwise the stream
     * fails with -ENOBUFS. The default is 16 MB. */
    size_t most_unsent;

    /* If a data callback waits for more with more than this unconsumed, the stream fails with
     * -EMSGSIZE. The default is 1 MB. */
    size_t most_unread;

    /* If no byte is read or sent for this long, the stream fails with -ETIMEDOUT. The time counts
     * from this call, and the default is never. */
    loop_ns idle_timeout;

    /* Room to grow. Leave it zero. */
    size_t reserved[4];
} loop_stream_limits;

/* Replaces all of the stream's limits; NULL means the defaults. */
LOOP_API int loop_stream_set_limits(loop_t *loop, loop_id stream, const loop_stream_limits *limits);

/* ---- Reading by future ----
 *
 * A stream has one reader at a time; a second gets -EBUSY. A read that fails or is interrupted has
 * consumed nothing. Closing or cancelling the stream ends it with -ECANCELED. Each gives 0 at the
 * end of input, which leaves writing open. An empty buffer is -EINVAL.
 *
 * Input may gather in the buffer, even for a read that fails. So until the read settles, nothing
 * else may write there, not even a read of another stream. */

/* Gives the number of bytes read, from 1 to size. */
LOOP_FUTURE_API loop_future loop_read(loop_t *loop, loop_id stream, void *buffer, size_t size);

/* Gives size. If the input ends part of the way, gives -LOOP_ETRUNCATED. */
LOOP_FUTURE_API loop_future loop_read_exact(loop_t *loop, loop_id stream, void *buffer,
                                            size_t size);

/* Reads up to and including the delimiter, adds a NUL, and gives the length without the NUL. Gives
 * -EMSGSIZE if that would not fit, and -LOOP_ETRUNCATED if the input ends part of the way. The
 * delimiter, like the buffer, must last until the future settles. */
LOOP_FUTURE_API loop_future loop_read_until(loop_t *loop, loop_id stream, const char *delimiter,
                                            char *buffer, size_t size);

/* The same for "\n", except that a last line without one is given too. */
LOOP_FUTURE_API loop_future loop_read_line(loop_t *loop, loop_id stream, char *buffer, size_t size);

/* Reads to the end of input, adds a NUL, and gives the length without the NUL. Gives -EMSGSIZE as
 * soon as that would not fit. */
LOOP_FUTURE_API loop_future loop_read_all(loop_t *loop, loop_id stream, char *buffer, size_t size);

/* ---- Reading by callback ---- */

/* It is shown the input that has not been consumed, which is valid until it returns, and gives how
 * many bytes it consumes. It is called again at once if it consumed some and left some, and
 * otherwise when more arrives.
 *
 * `status` is 1 until the last call. In that one it is 0 for the end of input or else -errno, and
 * `data` is whatever was left, usually nothing. */
typedef size_t loop_data_fn(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                            void *arg);

/* Starts calling fn, or replaces the earlier callback. `arg` is also what loop_on_end releases. */
LOOP_API int loop_read_start(loop_t *loop, loop_id stream, loop_data_fn *fn, void *arg);

/* Holds the callback back, and lets it go on, starting with what it has not consumed. Without one,
 * both give -EINVAL. */
LOOP_API int loop_read_pause(loop_t *loop, loop_id stream);
LOOP_API int loop_read_resume(loop_t *loop, loop_id stream);

/* Removes the callback, if there is one. What it did not consume goes to the next reader. */
LOOP_API int loop_read_stop(loop_t *loop, loop_id stream);

/* ---- Writing ----
 *
 * A write takes all of its bytes, copying what cannot be sent, so the buffer is free when it
 * returns. Small writes leave together before the loop next sleeps or returns. It gives 0, or the
 * stream's error, -EPIPE after loop_shutdown, or -EBUSY during loop_file_send. Running out of
 * memory fails the stream, so that what the peer gets never has a hole in it. */

LOOP_API int loop_write(loop_t *loop, loop_id stream, const void *data, size_t size);
LOOP_API int loop_writev(loop_t *loop, loop_id stream, const struct iovec *pieces, size_t count);
LOOP_API int loop_printf(loop_t *loop, loop_id stream, const char *format, ...) LOOP_PRINTF(3, 4);
LOOP_API int loop_vprintf(loop_t *loop, loop_id stream, const char *format, va_list arguments)
    LOOP_PRINTF(3, 0);

/* How many bytes the kernel has yet to take. */
LOOP_API int64_t loop_unsent(loop_t *loop, loop_id stream);

/* Gives 0 once the kernel has taken everything written before this call, or the stream's error. */
LOOP_FUTURE_API loop_future loop_flush(loop_t *loop, loop_id stream);

/* Like loop_flush above the high mark, and otherwise settles at once. A writer awaits it after each
 * write, and so runs no further ahead than that. */
LOOP_FUTURE_API loop_future loop_drain(loop_t *loop, loop_id stream);

/* Reads `from` and writes `to`, no faster than `to` takes it. At the end of input it shuts `to`
 * down, unless that is borrowed, and gives the number of bytes once all are sent. Otherwise it
 * gives the error of either stream. Both stay open. A stream is fed by one pump at a time; a second
 * gets -EBUSY. */
LOOP_FUTURE_API loop_future loop_pump(loop_t *loop, loop_id from, loop_id to);

/* ---- Ending ---- */

/* Ends the writing side once the output is sent. Reading goes on. The reader of a file, a terminal
 * or a borrowed pipe sees no end. */
LOOP_API int loop_shutdown(loop_t *loop, loop_id stream);

/* Sends the output, ends the writing side and frees the stream. Its callback does not run again.
 *
 * Closing a socket on unread input would reset it and lose the reply. So input is discarded until
 * the peer closes, or has everything and is quiet for half a second. After 30 s without progress a
 * socket is aborted; any other stream has only its idle timeout. Until then the id is good for
 * loop_cancel and loop_keep_alive. With no memory to wait, the stream ends at once and this gives
 * -ENOMEM.
 *
 * A socket's writing side ends for every process that has it. To hand a connection over, use
 * loop_stream_disown.
 *
 * If output to a file, a pipe, a terminal or a borrowed socket is lost, the error handler is told,
 * unless the reader has left. This call also closes listeners and datagram sockets. */
LOOP_API int loop_close(loop_t *loop, loop_id stream);

/* Closes the stream, unless it is closing, and gives the outcome: 0, the stream's error, or
 * -ETIMEDOUT. An interrupt ends only the wait. */
LOOP_FUTURE_API loop_future loop_close_wait(loop_t *loop, loop_id stream);

/* ---- Passing descriptors over a Unix socket; any other stream gives -ENOTSUP ---- */

/* Writes at least one byte, and sends a duplicate of fd with it. Gives -ETOOMANYREFS while 256
 * descriptors are unsent. */
LOOP_API int loop_write_fd(loop_t *loop, loop_id stream, const void *data, size_t size, int fd);

/* Call this before reading, or the kernel discards the descriptors that arrive. The stream then
 * fails with -ETOOMANYREFS if more than 256 wait to be taken, and with -EMFILE if one is lost. */
LOOP_API int loop_expect_fds(loop_t *loop, loop_id stream);

/* Gives the next descriptor, which is close-on-exec and the caller's, or -EAGAIN. It is there by
 * the time that the bytes sent with it have been read. */
LOOP_API int loop_take_fd(loop_t *loop, loop_id stream);

#ifdef __cplusplus
}
#endif

#endif
