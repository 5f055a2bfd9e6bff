/* A transport moves a stream's bytes to and from one kind of descriptor.
 *
 * A transport may also wrap another, as rights.c does: it copies the table into a struct of its
 * own, replaces some of the functions, and points the stream at the copy. */
#ifndef LOOP_TRANSPORT_H
#define LOOP_TRANSPORT_H

#include <loop.h>

#include <errno.h>
#include <sys/socket.h>
#include <sys/uio.h>

struct loop__stream;

enum { LOOP__MOST_PIECES = 64 };

/* The bytes that are offered to a transport in one call. */
struct loop__offer {
    size_t size;  /* of all the pieces; at least 1 */
    size_t taken; /* set by the transport */
    bool is_last; /* a shutdown follows */
    int count;
    struct iovec pieces[LOOP__MOST_PIECES];
};

/* A result of `write` or `shutdown`: no event will say when to try again, so the transport has
 * arranged a call of loop__stream_resume_output. */
enum { LOOP__TRY_LATER = -EINPROGRESS };

/* Only `read` and `write` are required. None of these may block or call the program. */
struct loop__transport {
    /* Returns how many bytes it read, 0 at the end of input, or -errno. A short count means that
     * there is nothing more until the descriptor is readable. */
    ssize_t (*read)(loop_t *loop, struct loop__stream *stream, void *buffer, size_t size);

    /* Takes some of the offer. Returns 0 if it may take more at once, -EAGAIN if not until the
     * descriptor is writable, LOOP__TRY_LATER, or -errno. */
    int (*write)(loop_t *loop, struct loop__stream *stream, struct loop__offer *offer);

    /* Sends output of the transport's own making. Returns what `write` does. */
    int (*send_held)(loop_t *loop, struct loop__stream *stream);

    /* Lets the peer see the end of the output. Returns what `write` does. */
    int (*shutdown)(loop_t *loop, struct loop__stream *stream);

    /* Returns how much output the kernel holds that the peer has not taken, in any unit. */
    size_t (*undelivered)(const struct loop__stream *stream);

    /* Moves the position of the input back. */
    void (*unread)(const struct loop__stream *stream, size_t size);

    /* Whether the transport itself holds input that the program has not taken. */
    bool (*holds_input)(const struct loop__stream *stream);

    /* The stream's unsent output is being discarded, after a failure or a fork. */
    void (*discard_output)(loop_t *loop, struct loop__stream *stream);

    /* The stream is about to close. With `reset`, its peer must not see a clean end. */
    void (*begin_close)(struct loop__stream *stream, bool reset);

    /* This is a forked child, and the stream's output has yet to be discarded. */
    void (*after_fork)(loop_t *loop, struct loop__stream *stream);

    /* The stream is ending. This is the last use of the table. */
    void (*release)(loop_t *loop, struct loop__stream *stream);

    /* Writes up to this size are never split between two calls of `write`. It may be 0. */
    size_t atomic_size;

    bool is_socket;
    bool can_reset;
    bool can_pass_descriptors;
    bool is_filter; /* the descriptor's bytes are not the program's: see filter.h */
};

extern const struct loop__transport loop__tcp_transport, loop__unix_transport;
extern const struct loop__transport loop__pipe_transport, loop__terminal_transport;
extern const struct loop__transport loop__file_transport, loop__device_transport;

/* ---- For transports ---- */

/* Shortens the offer to at most `size` bytes. */
void loop__offer_limit(struct loop__offer *offer, size_t size);

/* Turns the result of a system call that wrote the offer into the result of `write`. */
static inline int loop__offer_result(struct loop__offer *offer, ssize_t count) {
    if (count < 0) return -errno;
    offer->taken = (size_t)count;
    return offer->taken < offer->size ? -EAGAIN : 0;
}

/* Waits until fd is ready for the events of poll(2), and returns whether it is. */
bool loop__await_descriptor(int fd, short events, loop_ns timeout);

/* Whether fd is the master of a pseudo-terminal. */
bool loop__is_terminal_master(int fd);

/* Sends the offer on a socket, with the control data of `message` if that is not NULL. */
int loop__socket_send(loop_t *loop, struct loop__stream *stream, struct loop__offer *offer,
                      const struct msghdr *message);

/* Makes closing a TCP socket reset its connection. */
static inline void loop__reset_on_close(int fd) {
    const struct linger at_once = {.l_onoff = true};
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

#endif
