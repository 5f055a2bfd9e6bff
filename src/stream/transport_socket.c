/* The transports for TCP and Unix sockets. */
#include "stream/stream.h"
#include "stream/system.h"

#define RETRY_DELAY (10 * LOOP_MS)

static ssize_t read_socket(loop_t *loop, struct loop__stream *stream, void *buffer, size_t size) {
    (void)loop;
    const ssize_t count = recv(stream->watcher->fd, buffer, size, MSG_DONTWAIT);
    return count < 0 ? -errno : count;
}

static void on_retry_timer(loop_t *loop, void *stream) {
    loop__stream_resume_output(loop, stream);
}

/* The socket is writable all the while, so no event says when the shortage is over. Without memory
 * for a timer, the write is tried again in each turn. */
static LOOP__COLD int retry_later(loop_t *loop, struct loop__stream *stream) {
    struct loop__stream_extra *extra = loop__stream_extend(loop, stream);
    if (extra && !extra->retry_timer) {
        extra->retry_timer = loop__real_timer_new(loop, on_retry_timer, stream);
    }
    if (!extra || !extra->retry_timer) return -EAGAIN;
    loop__real_timer_set(loop, extra->retry_timer, RETRY_DELAY);
    return LOOP__TRY_LATER;
}

static LOOP__NOINLINE int explain_failure(loop_t *loop, struct loop__stream *stream, int error) {
    /* The kernel is short of buffers, or the user has too many descriptors in flight. */
    if (error == ENOBUFS || error == ETOOMANYREFS) return retry_later(loop, stream);

    /* macOS returns EPROTOTYPE for a socket that is being torn down. */
    return error == EPROTOTYPE ? -ECONNRESET : -error;
}

int loop__socket_send(loop_t *loop, struct loop__stream *stream, struct loop__offer *offer,
                      const struct msghdr *message) {
    const int fd = stream->watcher->fd;

    /* The last bytes wait for the shutdown that follows them, and share its segment. */
    const int flags =
        loop__send_without_waiting | MSG_NOSIGNAL | (offer->is_last ? loop__send_more : 0);
    ssize_t count = 0;
    if (offer->count == 1 && !message) {
        count = send(fd, offer->pieces[0].iov_base, offer->size, flags);
    } else {
        struct msghdr whole = message ? *message : (struct msghdr){0};
        whole.msg_iov = offer->pieces;
        whole.msg_iovlen = (unsigned char)offer->count; /* its type differs between systems */
        count = sendmsg(fd, &whole, flags);
    }
    return count < 0 ? explain_failure(loop, stream, errno) : loop__offer_result(offer, count);
}

static int write_socket(loop_t *loop, struct loop__stream *stream, struct loop__offer *offer) {
    return loop__socket_send(loop, stream, offer, NULL);
}

/* An error from shutdown means that the connection has gone, and reading will report why. */
static int shut_socket(loop_t *loop, struct loop__stream *stream) {
    (void)loop;
    shutdown(stream->watcher->fd, SHUT_WR);
    return 0;
}

static size_t undelivered(const struct loop__stream *stream) {
    return loop__socket_undelivered(stream->watcher->fd);
}

const struct loop__transport loop__tcp_transport = {.read = read_socket,
                                                    .write = write_socket,
                                                    .shutdown = shut_socket,
                                                    .undelivered = undelivered,
                                                    .is_socket = true,
                                                    .can_reset = true};

const struct loop__transport loop__unix_transport = {.read = read_socket,
                                                     .write = write_socket,
                                                     .shutdown = shut_socket,
                                                     .undelivered = undelivered,
                                                     .is_socket = true,
                                                     .can_pass_descriptors = true};
