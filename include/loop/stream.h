/* Streams: TCP and Unix sockets, pipes, terminals and files, behind one kind of id.
 *
 * A stream is made here or by <loop/net.h>, and ends by loop_close or loop_cancel. It keeps the
 * loop alive while it is being read, has output to send, or is closing. No call raises SIGPIPE.
 *
 * Errors are sticky. Once a stream has failed, every later write returns that error, and so does
 * reading after the bytes that had arrived. It must still be closed. A call that is given a
 * negative id passes that error on, and a call on a stream that is closing fails with -EBADF.
 *
 * loop_cancel aborts a stream: unsent output is discarded and a TCP peer sees a reset. loop_free
 * waits for closing streams, closes borrowed ones, and ends the rest without sending their queued
 * output.
 *
 * If the library itself discards output, a TCP peer sees a reset, and the error handler is called
 * when the stream ends. It is not called if loop_close_wait reports the loss, if the stream is an
 * accepted TCP connection, or if the cause is that the reader has gone, unless the stream is a
 * socket that the program made itself.
 *
 * In a forked child, inherited streams have no unsent output, and ending one leaves its connection
 * alone. The child's loop_free writes nothing to those that the child has not read or written.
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

/* Makes a stream that owns fd: a connected stream socket, a pipe, a terminal or a file. fd stays
 * open under its number until the stream ends, and above 2 it becomes close-on-exec. The flags of
 * its open file are never changed, so a pipe or a terminal may be opened a second time. Files are
 * read and written on the loop's thread.
 *
 * Returns the stream's id. Fails with -EPROTOTYPE for any other kind of socket. If this call fails,
 * the caller still owns fd. */
LOOP_API loop_id loop_stream_adopt(loop_t *loop, int fd);

/* Like loop_stream_adopt, but uses a duplicate of a descriptor that others use too, such as
 * standard input or output. Ending the stream leaves fd open and connected. If fd is a file, its
 * offset is then moved back over the input that was read ahead and not consumed. */
LOOP_API loop_id loop_stream_borrow(loop_t *loop, int fd);

/* Makes a pipe, and stores a stream for its reading end in ends[0] and one for its writing end in
 * ends[1]. */
LOOP_API int loop_pipe(loop_t *loop, loop_id ends[2]);

/* Makes a connected pair of Unix sockets, and stores a stream for each in `ends`. */
LOOP_API int loop_socket_pair(loop_t *loop, loop_id ends[2]);

/* Returns the stream's descriptor, for socket options and the like. Do not read, write or close
 * it. */
LOOP_API int loop_stream_fd(loop_t *loop, loop_id stream);

/* Ends the stream and returns its descriptor, still connected, to the caller. Fails with -EBUSY
 * while the stream is being read or holds any input or output, and with the stream's error if it
 * has failed. */
LOOP_API int loop_stream_disown(loop_t *loop, loop_id stream);

/* ---- Limits ----
 *
 * If most_unread or idle_timeout is exceeded while a reader is waiting and the peer is not holding
 * up any output, only the input fails. The program can still write a last message, and close.
 *
 * For both timeouts, output that the peer takes from the kernel's buffer is progress. The kernel is
 * asked about that at least eight times in each timeout. */

/* The limits of a stream. Zero means the default. */
typedef struct loop_stream_limits {
    /* Above this many unsent bytes the output is congested: loop_drain waits, a pump pauses, and a
     * stream that throttles its input is not read. The default is 64 KB. The value that applies is
     * always below most_unsent. */
    size_t high_mark;

    /* How much output later callbacks may add while earlier output is still waiting. Once they have
     * added this much, the next callback that writes fails the stream with -ENOBUFS. What one
     * callback writes is never refused for its size. The default is 16 MB.
     *
     * A borrowed stream does not fail. While this much is unsent, a write to it blocks the thread
     * until the reader takes some, as stdio does. */
    size_t most_unsent;

    /* If a data callback waits for more input with more than this unconsumed, it receives
     * -EMSGSIZE. The default is 1 MB. */
    size_t most_unread;

    /* After this long without a byte being read or sent, the stream fails with -ETIMEDOUT. The
     * default is never. */
    loop_ns idle_timeout;

    /* How long a closing stream waits without progress, on the real clock even under virtual time.
     * The default is 60 s for a socket that is not borrowed, and idle_timeout for other streams. */
    loop_ns close_timeout;

    /* Room to grow. Leave it zero. */
    void *reserved[4];
} loop_stream_limits;

/* Replaces all of the stream's limits, and restarts its idle clock. NULL means the defaults. */
LOOP_API int loop_stream_set_limits(loop_t *loop, loop_id stream, const loop_stream_limits *limits);

/* Names one member of loop_stream_limits. */
typedef enum loop_stream_limit {
    LOOP_LIMIT_HIGH_MARK,
    LOOP_LIMIT_MOST_UNSENT,
    LOOP_LIMIT_MOST_UNREAD,
    LOOP_LIMIT_IDLE_TIMEOUT,
    LOOP_LIMIT_CLOSE_TIMEOUT
} loop_stream_limit;

/* Changes one limit. The others stay as they are, and the idle clock is not restarted if it is
 * running. Zero means the default. Fails with -EINVAL for a negative value. */
LOOP_API int loop_stream_set_limit(loop_t *loop, loop_id stream, loop_stream_limit limit,
                                   int64_t value);

/* Returns one limit, or its default if it has not been set. Returns LOOP_FOREVER for a timeout that
 * is off. */
LOOP_API int64_t loop_stream_get_limit(loop_t *loop, loop_id stream, loop_stream_limit limit);

/* Sets whether the stream stops being read while its output is congested, so that a peer which does
 * not read its replies cannot make them pile up. Each time the output drains, the stream is read
 * before it can stop again. This is on for accepted streams, and off for all others. */
LOOP_API int loop_stream_throttle_input(loop_t *loop, loop_id stream, bool throttle);

/* ---- Reading by future ----
 *
 * A stream has one reader at a time, and a second fails with -EBUSY. A read that fails or is
 * interrupted has consumed nothing. Closing or cancelling the stream ends it with -ECANCELED. Each
 * settles with 0 at the end of input, which leaves writing open. A buffer of size 0 fails with
 * -EINVAL. */

/* Reads as soon as any input is available, and settles with the number of bytes, from 1 to
 * `size`. */
LOOP_FUTURE_API loop_future loop_read(loop_t *loop, loop_id stream, void *buffer, size_t size);

/* Reads exactly `size` bytes, and settles with that number. Fails with -LOOP_ETRUNCATED if the
 * input ends after only some of them. */
LOOP_FUTURE_API loop_future loop_read_exact(loop_t *loop, loop_id stream, void *buffer,
                                            size_t size);

/* Reads up to and including the delimiter, adds a NUL, and settles with the length without the NUL.
 * Fails with -EMSGSIZE if that would not fit, and with -LOOP_ETRUNCATED if the input ends in the
 * middle. The delimiter, like the buffer, must stay valid until the future settles. */
LOOP_FUTURE_API loop_future loop_read_until(loop_t *loop, loop_id stream, const char *delimiter,
                                            char *buffer, size_t size);

/* Like loop_read_until with the delimiter "\n", except that a last line with no newline is read
 * too. */
LOOP_FUTURE_API loop_future loop_read_line(loop_t *loop, loop_id stream, char *buffer, size_t size);

/* Reads to the end of input, adds a NUL, and settles with the length without the NUL. Fails with
 * -EMSGSIZE as soon as that would not fit. */
LOOP_FUTURE_API loop_future loop_read_all(loop_t *loop, loop_id stream, char *buffer, size_t size);

/* ---- Reading in place ----
 *
 * These calls let a coroutine parse input in the stream's own buffer. They copy nothing, and need
 * no buffer while they wait. */

/* Waits until the stream holds more than `seen` bytes of input, and settles with how many it holds.
 * It consumes nothing. Pass 0 to wait for any input, or the size of an incomplete message to wait
 * for the rest. Settles with 0 if the input ends first. Fails as loop_read does, and with -EMSGSIZE
 * if it would have to wait while the stream holds more than most_unread. */
LOOP_FUTURE_API loop_future loop_wait_input(loop_t *loop, loop_id stream, size_t seen);

/* Sets *data to the input that the stream holds, and returns its size, which may be 0. The bytes
 * are valid until the caller awaits, returns to the loop, or reads, consumes or ends the stream.
 * Fails with -EBUSY while the stream has a reader. */
LOOP_API int64_t loop_peek(loop_t *loop, loop_id stream, const char **data);

/* Discards the first `size` bytes of the input that the stream holds. Fails with -EINVAL if it
 * holds fewer, and with -EBUSY while the stream has a reader. */
LOOP_API int loop_consume(loop_t *loop, loop_id stream, size_t size);

/* ---- Reading by callback ---- */

/* A data callback. It receives the input that has not been consumed, which is valid until it
 * returns, and it returns how many bytes it consumes. It is called again in the same turn if it
 * consumed some and left some, and otherwise when more arrives.
 *
 * `status` is 1 until the last call. In the last call it is 0 for the end of input, or a negative
 * error, and `data` is whatever was left, usually nothing. */
typedef size_t loop_data_fn(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                            void *arg);

/* Starts calling fn with the stream's input, or replaces the earlier callback. `arg` is also passed
 * to the release function of loop_on_end. */
LOOP_API int loop_read_start(loop_t *loop, loop_id stream, loop_data_fn *fn, void *arg);

/* Stops calling the data callback until loop_read_resume. Fails with -EINVAL if there is no
 * callback. */
LOOP_API int loop_read_pause(loop_t *loop, loop_id stream);

/* Resumes the data callback, starting with the input that it has not consumed. Fails with -EINVAL
 * if there is no callback. */
LOOP_API int loop_read_resume(loop_t *loop, loop_id stream);

/* Removes the callback, if there is one. What it did not consume goes to the next reader. */
LOOP_API int loop_read_stop(loop_t *loop, loop_id stream);

/* ---- Writing ----
 *
 * A write accepts all of its bytes and copies what cannot be sent, so the buffer may be reused as
 * soon as it returns. It returns 0. It fails with the stream's error, with -EPIPE after
 * loop_shutdown, and with -EBUSY during loop_file_send. Running out of memory fails the stream, so
 * that the peer never receives output with a gap in it.
 *
 * The writes of one callback to a socket leave together, before any other callback runs. So do
 * those of a coroutine up to where it next suspends, and those of a data callback's calls for one
 * batch of input. Any other write leaves at once unless earlier output is still queued: one to a
 * pipe, a terminal, a file or a borrowed socket, and any write outside a run. A write of up to
 * PIPE_BUF bytes to a pipe is never split. */

/* Writes `size` bytes to the stream. Returns 0, not a count. */
LOOP_API int loop_write(loop_t *loop, loop_id stream, const void *data, size_t size);

/* Like loop_write, for `count` buffers, in order. */
LOOP_API int loop_writev(loop_t *loop, loop_id stream, const struct iovec *pieces, size_t count);

/* Like loop_write, for text that is formatted as printf does it. */
LOOP_API int loop_printf(loop_t *loop, loop_id stream, const char *format, ...) LOOP_PRINTF(3, 4);

/* Like loop_printf, with a va_list. */
LOOP_API int loop_vprintf(loop_t *loop, loop_id stream, const char *format, va_list arguments)
    LOOP_PRINTF(3, 0);

/* Like loop_write, but keeps a reference to what cannot be sent instead of copying it. Leave the
 * buffer unchanged until release(arg) is called. That happens exactly once, whether the bytes are
 * sent or discarded, and even if this call fails. It may happen before this call returns, so a
 * buffer that several streams share needs a reference count, with one reference held by the caller.
 * `release` may call the loop. Fails with -EINVAL if it is NULL. */
LOOP_API int loop_write_ref(loop_t *loop, loop_id stream, const void *data, size_t size,
                            void (*release)(void *arg), void *arg);

/* Sets whether the stream holds its small writes until the end of the turn, so that those of many
 * callbacks share one system call. For most_unsent, the turn then counts as one callback. */
LOOP_API int loop_stream_batch_writes(loop_t *loop, loop_id stream, bool batch);

/* Returns how many bytes have been written to the stream but not yet passed to the kernel. */
LOOP_API int64_t loop_unsent(loop_t *loop, loop_id stream);

/* Settles with 0 once the kernel has taken everything written before this call, or with the
 * stream's error. */
LOOP_FUTURE_API loop_future loop_flush(loop_t *loop, loop_id stream);

/* Like loop_flush while the output is congested, and otherwise settles at once. A writer awaits it
 * after each write, so that it never gets further ahead of the peer than the high mark. If that
 * writer never has to suspend, this call also sends what has been held for a millisecond. */
LOOP_FUTURE_API loop_future loop_drain(loop_t *loop, loop_id stream);

/* Copies the input of `from` to `to`, no faster than `to` can send it. At the end of input it shuts
 * `to` down, unless that is borrowed, and settles with the number of bytes once all are sent.
 * Otherwise it fails with the error of either stream. Both stay open. Only one pump at a time may
 * write to a stream, and a second fails with -EBUSY. On Linux, bulk data between sockets and pipes
 * stays in the kernel. */
LOOP_FUTURE_API loop_future loop_pump(loop_t *loop, loop_id from, loop_id to);

/* ---- Ending ---- */

/* Ends the writing side once the output is sent. The stream can still be read. For a file, a
 * terminal or a borrowed pipe, the other side does not see an end of input. Where pipes work in
 * both directions, as on FreeBSD, it sees the end only if the stream has no reader and no input. */
LOOP_API int loop_shutdown(loop_t *loop, loop_id stream);

/* Sends the output, ends the writing side and frees the stream. Its callback does not run again.
 * Until the stream has ended, its id is still valid for loop_cancel and loop_keep_alive.
 *
 * While the library still holds output, the stream fails after close_timeout without progress. Once
 * the kernel has everything, the stream is never aborted. But a socket lingers and discards its
 * input, because closing it on unread input would reset it and lose the reply. It stops when the
 * peer closes, about half a second after the peer has everything, or after close_timeout without
 * progress. Lingering sockets use at most an eighth of the limit on descriptors, and beyond that
 * the oldest are closed. If there is no memory for the wait, the stream ends at once and this call
 * fails with -ENOMEM.
 *
 * A socket's writing side ends for every process that has it. To hand a connection over, use
 * loop_stream_disown. This call also closes listeners and datagram sockets. */
LOOP_API int loop_close(loop_t *loop, loop_id stream);

/* Like loop_close, and settles when the stream has ended: with 0, the stream's error, or
 * -ETIMEDOUT. It also waits for a stream that is closing already. An interrupt ends only the
 * wait. */
LOOP_FUTURE_API loop_future loop_close_wait(loop_t *loop, loop_id stream);

/* ---- Passing descriptors ----
 *
 * These calls need a Unix socket, and fail with -ENOTSUP for any other stream. */

/* Writes `size` bytes, which must be at least 1, and sends a duplicate of fd with them. If the
 * system has too many descriptors in flight, the output waits until a reader takes some. Fails with
 * -ETOOMANYREFS while 256 descriptors are unsent. */
LOOP_API int loop_write_fd(loop_t *loop, loop_id stream, const void *data, size_t size, int fd);

/* Makes the stream receive descriptors. Call it before reading, or the kernel discards the
 * descriptors that arrive. The stream then fails with -ETOOMANYREFS if more than 256 wait to be
 * taken, and with -EMFILE if one is lost. */
LOOP_API int loop_expect_fds(loop_t *loop, loop_id stream);

/* Returns the next descriptor that has arrived. It is close-on-exec, and the caller owns it. Fails
 * with -EAGAIN if there is none. A descriptor is available by the time that the bytes sent with it
 * have been read. */
LOOP_API int loop_take_fd(loop_t *loop, loop_id stream);

#ifdef __cplusplus
}
#endif

#endif
