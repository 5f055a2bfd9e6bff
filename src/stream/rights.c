/* Passing descriptors over a Unix socket, by a transport that wraps the socket's own. */
#include "base/descriptor.h"
#include "stream/stream.h"
#include "stream/system.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { MOST_QUEUED = 256 };

/* A descriptor in a queue. */
struct passage {
    uint64_t position; /* going out, the stream's `sent` at the byte that it goes with */
    int fd;
};

struct loop__rights {
    struct loop__transport transport;
    struct loop__buffer *outgoing, *incoming; /* both hold passages */
    bool expected;
};

/* ---- The queues ---- */

static size_t count_of(const struct loop__buffer *queue) {
    return loop__buffer_size(queue) / sizeof(struct passage);
}

static struct passage peek(struct loop__buffer *queue, size_t index) {
    struct passage passage;
    memcpy(&passage, loop__buffer_data(queue) + index * sizeof passage, sizeof passage);
    return passage;
}

static int pop(loop_t *loop, struct loop__buffer **queue) {
    const int fd = peek(*queue, 0).fd;
    loop__buffer_consume(loop__buffers_of(loop), queue, sizeof(struct passage));
    return fd;
}

/* The descriptor may be an error, which is returned. If it cannot be queued, it is closed. */
static int push(loop_t *loop, struct loop__buffer **queue, struct passage passage) {
    if (passage.fd < 0) return passage.fd;
    const bool has_room = count_of(*queue) < MOST_QUEUED;
    if (has_room && loop__buffer_append(loop__buffers_of(loop), queue, &passage, sizeof passage)) {
        return 0;
    }
    close(passage.fd);
    return has_room ? -ENOMEM : -ETOOMANYREFS;
}

static void close_all(loop_t *loop, struct loop__buffer **queue) {
    while (*queue) close(pop(loop, queue));
}

/* ---- Sending ---- */

static int send_with(loop_t *loop, struct loop__stream *stream, struct loop__offer *offer, int fd) {
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fd)];
    } control;
    memset(&control, 0, sizeof control);
    const struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control.bytes};
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    control.header.cmsg_len = CMSG_LEN(sizeof fd);
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &fd, sizeof fd);
    return loop__socket_send(loop, stream, offer, &message);
}

/* Each descriptor begins a call of its own. */
static int write_with_fds(loop_t *loop, struct loop__stream *stream, struct loop__offer *offer) {
    struct loop__rights *rights = stream->extra->rights;
    const uint64_t sent = stream->extra->sent;
    const bool has_fd = rights->outgoing && peek(rights->outgoing, 0).position == sent;
    const size_t next = has_fd ? 1 : 0;
    if (next < count_of(rights->outgoing)) {
        loop__offer_limit(offer, (size_t)(peek(rights->outgoing, next).position - sent));
    }
    if (!has_fd) return loop__socket_send(loop, stream, offer, NULL);

    const int result = send_with(loop, stream, offer, peek(rights->outgoing, 0).fd);
    if (offer->taken > 0) close(pop(loop, &rights->outgoing));
    return result;
}

static void discard_output(loop_t *loop, struct loop__stream *stream) {
    close_all(loop, &stream->extra->rights->outgoing);
}

/* ---- Receiving ---- */

/* Queues or closes each descriptor, and returns the first error. */
static int queue_received(loop_t *loop, struct loop__rights *rights, struct cmsghdr *header) {
    int result = 0;
    const size_t count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    for (size_t i = 0; i < count; i++) {
        int fd = -1;
        memcpy(&fd, CMSG_DATA(header) + i * sizeof fd, sizeof fd);
        if (!loop__receive_close_on_exec) fcntl(fd, F_SETFD, FD_CLOEXEC);
        const int pushed =
            push(loop, &rights->incoming, (struct passage){.fd = loop__own_descriptor(fd)});
        if (result == 0) result = pushed;
    }
    return result;
}

/* Like CMSG_NXTHDR, which does not compile without warnings on musl. */
static struct cmsghdr *next_header(const struct msghdr *message, struct cmsghdr *header) {
    char *control = message->msg_control;
    const size_t next =
        (size_t)((char *)header - control) + CMSG_SPACE(header->cmsg_len - CMSG_LEN(0));
    return next + sizeof *header <= message->msg_controllen ? (void *)(control + next) : NULL;
}

/* A lost descriptor fails the read too, so that no bytes are delivered without theirs. */
static ssize_t read_with_fds(loop_t *loop, struct loop__stream *stream, void *buffer, size_t size) {
    struct loop__rights *rights = stream->extra->rights;
    if (!rights->expected || stream->phase != LOOP__STREAM_OPEN) {
        return loop__unix_transport.read(loop, stream, buffer, size);
    }
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(MOST_QUEUED * sizeof(int))];
    } control;
    struct iovec piece = {buffer, size};
    struct msghdr message = {.msg_iov = &piece,
                             .msg_iovlen = 1,
                             .msg_control = control.bytes,
                             .msg_controllen = sizeof control.bytes};
    const ssize_t count =
        recvmsg(stream->watcher->fd, &message, MSG_DONTWAIT | loop__receive_close_on_exec);
    if (count < 0) return errno == EMSGSIZE ? -EMFILE : -errno; /* FreeBSD lost a descriptor */

    int result = message.msg_flags & MSG_CTRUNC ? -EMFILE : 0;
    for (struct cmsghdr *header = CMSG_FIRSTHDR(&message); header;
         header = next_header(&message, header)) {
        if (header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS) continue;
        const int queued = queue_received(loop, rights, header);
        if (result == 0) result = queued;
    }
    return result < 0 ? result : count;
}

/* ---- The transport ---- */

static bool holds_input(const struct loop__stream *stream) {
    return stream->extra->rights->incoming != NULL;
}

static void release(loop_t *loop, struct loop__stream *stream) {
    struct loop__rights *rights = stream->extra->rights;
    close_all(loop, &rights->outgoing);
    close_all(loop, &rights->incoming);
    loop__memory_free(loop, rights);
}

/* Returns the state, made if need be, or NULL if there is no memory. */
static struct loop__rights *rights_of(loop_t *loop, struct loop__stream *stream) {
    struct loop__stream_extra *extra = loop__stream_extend(loop, stream);
    if (!extra || extra->rights) return extra ? extra->rights : NULL;
    struct loop__rights *rights = loop__memory_new(loop, sizeof *rights);
    if (!rights) return NULL;
    *rights = (struct loop__rights){.transport = *stream->transport};
    rights->transport.read = read_with_fds;
    rights->transport.write = write_with_fds;
    rights->transport.holds_input = holds_input;
    rights->transport.discard_output = discard_output;
    rights->transport.release = release;
    stream->transport = &rights->transport;
    extra->rights = rights;
    return rights;
}

/* ---- The public calls ---- */

static int find_unix(loop_t *loop, loop_id id, struct loop__stream **stream) {
    const int result = loop__stream_find(loop, id, stream);
    return result == 0 && !(*stream)->transport->can_pass_descriptors ? -ENOTSUP : result;
}

/* A descriptor that can leave at once needs no duplicate. Returns how many bytes went with it. If
 * none did, the queue will meet the cause again. */
static size_t send_at_once(loop_t *loop, struct loop__stream *stream, const void *data, size_t size,
                           int fd) {
    loop__output_flush(loop, stream);
    loop__output_retry(loop, stream);
    loop__stream_changed(loop, stream);
    if (fd < 0 || stream->output.queue.size > 0 || stream->output.error) return 0;

    struct loop__offer offer = {.size = size, .count = 1, .pieces = {{(void *)data, size}}};
    send_with(loop, stream, &offer, fd);
    if (offer.taken == 0) return 0;
    loop__output_mark_written(stream);
    loop__stream_moved(loop, stream, true);
    return offer.taken;
}

static int queue_duplicate(loop_t *loop, struct loop__stream *stream, int fd) {
    struct loop__rights *rights = rights_of(loop, stream);
    if (!rights) return -ENOMEM;
    const struct passage passage = {stream->extra->sent + stream->output.queue.size,
                                    loop__duplicate(fd)};
    return push(loop, &rights->outgoing, passage);
}

int loop_write_fd(loop_t *loop, loop_id stream, const void *data, size_t size, int fd) {
    struct loop__stream *found = NULL;
    int result = find_unix(loop, stream, &found);
    if (result == 0 && (!data || size == 0 || size > SIZE_MAX / 2)) result = -EINVAL;
    if (result == 0) result = loop__writer_refusal(loop, found);
    if (result != 0) return result;

    const size_t sent = send_at_once(loop, found, data, size, fd);
    if (sent == 0 && !found->output.error) result = queue_duplicate(loop, found, fd);
    if (result == -ENOMEM) return loop__stream_lose_write(loop, found, result);
    return result < 0 ? result
                      : loop__stream_write(loop, found, (const char *)data + sent, size - sent);
}

int loop_expect_fds(loop_t *loop, loop_id stream) {
    struct loop__stream *found = NULL;
    const int result = find_unix(loop, stream, &found);
    if (result < 0) return result;
    struct loop__rights *rights = rights_of(loop, found);
    if (!rights) return -ENOMEM;
    rights->expected = true;
    return 0;
}

int loop_take_fd(loop_t *loop, loop_id stream) {
    struct loop__stream *found = NULL;
    const int result = find_unix(loop, stream, &found);
    if (result < 0) return result;
    struct loop__rights *rights = found->extra ? found->extra->rights : NULL;
    return rights && rights->incoming ? pop(loop, &rights->incoming) : -EAGAIN;
}
