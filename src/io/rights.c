/* Passing descriptors over a Unix socket. Both queues hold `struct passage`s. */
#include "base/descriptor.h"
#include "io/stream.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_QUEUED = 256 };

struct passage {
    size_t position; /* going out, the stream's `sent` at the byte that it goes with */
    int fd;
};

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

/* Takes the result of a call that makes a descriptor. If it cannot be queued, it is closed. */
static int push(loop_t *loop, struct loop__buffer **queue, struct passage passage) {
    if (passage.fd < 0) return passage.fd;
    const bool room = count_of(*queue) < MOST_QUEUED;
    if (room && loop__buffer_append(loop__buffers_of(loop), queue, &passage, sizeof passage)) {
        return 0;
    }
    close(passage.fd);
    return room ? -ENOMEM : -ETOOMANYREFS;
}

void loop__discard_fds(loop_t *loop, struct loop__buffer **fds) {
    while (*fds) close(pop(loop, fds));
}

/* ---- With the kernel ---- */

/* Sends fd with the bytes, unless it is -1. */
static ssize_t send_with(const struct loop__stream *stream, struct iovec piece, int fd) {
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof fd)];
    } control;
    memset(&control, 0, sizeof control);
    struct msghdr message = {.msg_iov = &piece, .msg_iovlen = 1};
    if (fd >= 0) {
        message.msg_control = control.bytes;
        message.msg_controllen = sizeof control.bytes;
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(sizeof fd);
        memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &fd, sizeof fd);
    }
    return sendmsg(stream->watcher->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

ssize_t loop__send_with_fds(loop_t *loop, struct loop__stream *stream, size_t *offered) {
    struct loop__stream_extra *extra = stream->extra;
    const struct passage first = peek(extra->fds_out, 0);
    const bool goes_now = first.position == extra->sent;
    const size_t next = goes_now ? 1 : 0;
    if (next < count_of(extra->fds_out)) {
        const size_t gap = peek(extra->fds_out, next).position - extra->sent;
        if (gap < *offered) *offered = gap;
    }
    const struct iovec piece = {loop__buffer_data(stream->output), *offered};
    const ssize_t sent = send_with(stream, piece, goes_now ? first.fd : -1);
    if (sent > 0 && goes_now) close(pop(loop, &extra->fds_out));
    return sent;
}

/* Queues or closes each descriptor, and gives the first error. */
static int queue_received(loop_t *loop, struct loop__stream *stream, struct cmsghdr *header) {
    int result = 0;
    const size_t count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    for (size_t i = 0; i < count; i++) {
        int fd = -1;
        memcpy(&fd, CMSG_DATA(header) + i * sizeof fd, sizeof fd);
        if (!loop__receive_close_on_exec) fcntl(fd, F_SETFD, FD_CLOEXEC);
        const int pushed =
            push(loop, &stream->extra->fds_in, (struct passage){.fd = loop__own_descriptor(fd)});
        if (result == 0) result = pushed;
    }
    return result;
}

/* As CMSG_NXTHDR, which does not compile without warnings on musl. */
static struct cmsghdr *next_header(const struct msghdr *message, struct cmsghdr *header) {
    char *control = message->msg_control;
    const size_t next =
        (size_t)((char *)header - control) + CMSG_SPACE(header->cmsg_len - CMSG_LEN(0));
    return next + sizeof *header <= message->msg_controllen ? (void *)(control + next) : NULL;
}

/* A lost descriptor fails the read too, so that no bytes are given without theirs. */
ssize_t loop__receive_with_fds(loop_t *loop, struct loop__stream *stream, void *buffer,
                               size_t size) {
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
    if (count < 0 && errno == EMSGSIZE) errno = EMFILE; /* FreeBSD's word for a lost descriptor */
    if (count < 0) return count;

    int result = message.msg_flags & MSG_CTRUNC ? -EMFILE : 0;
    for (struct cmsghdr *header = CMSG_FIRSTHDR(&message); header;
         header = next_header(&message, header)) {
        if (header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS) continue;
        const int queued = queue_received(loop, stream, header);
        if (result == 0) result = queued;
    }
    errno = -result;
    return result < 0 ? -1 : count;
}

/* ---- With the program ---- */

static int find_local(loop_t *loop, loop_id id, struct loop__stream **stream) {
    const int result = loop__stream_find(loop, id, stream);
    return result == 0 && !((*stream)->flags & LOOP__LOCAL) ? -ENOTSUP : result;
}

int loop_write_fd(loop_t *loop, loop_id stream, const void *data, size_t size, int fd) {
    struct loop__stream *found = NULL;
    int result = find_local(loop, stream, &found);
    if (result == 0 && (!data || size == 0 || size > SIZE_MAX / 2)) result = -EINVAL;
    if (result == 0 && found->extra && count_of(found->extra->fds_out) == MOST_QUEUED) {
        loop__send_output(loop, found, NULL, 0);
    }
    if (result == 0) result = loop__writer_refusal(found);
    if (result < 0) return result;

    /* One that can go at once needs no duplicate. After a failure, the queue finds what is wrong.
     */
    const bool may_go = fd >= 0 && !found->output && !(found->flags & LOOP__MAY_BLOCK);
    const ssize_t sent = may_go ? send_with(found, (struct iovec){(void *)data, size}, fd) : -1;
    if (sent > 0) {
        found->flags |= LOOP__WROTE;
        loop__stream_progress(loop, found);
        return loop_write(loop, stream, (const char *)data + sent, size - (size_t)sent);
    }

    if (!loop__stream_extend(loop, found)) return loop__lose_write(loop, found, -ENOMEM);
    const struct passage passage = {found->extra->sent + loop__buffer_size(found->output),
                                    loop__own_descriptor(fcntl(fd, F_DUPFD_CLOEXEC, 0))};
    result = push(loop, &found->extra->fds_out, passage);
    if (result == -ENOMEM) return loop__lose_write(loop, found, result);
    return result < 0 ? result : loop_write(loop, stream, data, size);
}

int loop_expect_fds(loop_t *loop, loop_id stream) {
    struct loop__stream *found = NULL;
    const int result = find_local(loop, stream, &found);
    if (result < 0) return result;
    if (!loop__stream_extend(loop, found)) return -ENOMEM;
    found->flags |= LOOP__EXPECTS_FDS;
    return 0;
}

int loop_take_fd(loop_t *loop, loop_id stream) {
    struct loop__stream *found = NULL;
    const int result = find_local(loop, stream, &found);
    if (result < 0) return result;
    return found->extra && found->extra->fds_in ? pop(loop, &found->extra->fds_in) : -EAGAIN;
}
