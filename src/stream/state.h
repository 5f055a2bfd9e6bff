/* A stream's state: one small state machine for each direction, over a transport.
 * docs/streams.md has a diagram of the states. */
#ifndef LOOP_STREAM_STATE_H
#define LOOP_STREAM_STATE_H

#include "future/waiter.h"
#include "stream/output_queue.h"
#include "stream/transport.h"

#include <loop/stream.h>

/* ---- Input ---- */

enum LOOP__ONE_BYTE loop__input_state {
    LOOP__INPUT_NONE, /* the descriptor is not open for reading */
    LOOP__INPUT_OPEN,
    LOOP__INPUT_THROTTLED, /* it is not read while the output is congested */
    LOOP__INPUT_RELEASED,  /* the output drained, so it is read once before it is throttled again */
    LOOP__INPUT_DISCARDING, /* the stream is closing, and waits for the peer's end */

    /* From here on a reader never has to wait. */
    LOOP__INPUT_BROKEN, /* the connection has failed, but what had arrived can still be read */

    /* From here on nothing more is read. */
    LOOP__INPUT_REFUSED, /* ended by a limit or a shutdown; the peer may go on sending */
    LOOP__INPUT_ENDED,
};

/* What is known of the input that the kernel holds. */
enum LOOP__ONE_BYTE loop__readiness {
    LOOP__NOT_READABLE,   /* a read would only find EAGAIN */
    LOOP__MAYBE_READABLE, /* the last read filled its buffer */
    LOOP__READABLE,       /* an event has said so, and nothing has been read since */
};

/* What consumes a stream's input: a callback, a read's future or a pump. */
struct loop__reader {
    /* Takes what input it can. Only the stream's watcher calls this, so it may call the program.
     * Returns false if the program ended the stream. */
    bool (*serve)(loop_t *loop, struct loop__stream *stream);

    /* The reader has been removed, and its future settles with this result. It is NULL for a reader
     * that has a callback instead. */
    void (*end)(loop_t *loop, struct loop__future *future, int64_t result);
};

struct loop__input {
    struct loop__buffer *buffer;       /* what has been read and not consumed */
    const struct loop__reader *reader; /* or NULL */
    union {
        loop_data_fn *callback;
        struct loop__future *future;
    };
    int16_t error; /* what a reader gets after the last byte, or 0 for a clean end */
    enum loop__input_state state;
    enum loop__readiness readiness;
    bool paused;        /* by its reader */
    bool unseen;        /* the reader has not yet looked at all of the buffer */
    bool lent;          /* a callback has the input, and has yet to say how much it consumes */
    uint8_t read_ahead; /* how many times the least read-ahead has been doubled */
};

/* ---- Output ---- */

enum LOOP__ONE_BYTE loop__output_state {
    LOOP__OUTPUT_NONE, /* the descriptor is not open for writing */
    LOOP__OUTPUT_OPEN,
    LOOP__OUTPUT_RESERVED, /* only its feeder may write */
    LOOP__OUTPUT_ENDING,   /* it is shut down once the queue is empty */
    LOOP__OUTPUT_ENDED,
    LOOP__OUTPUT_FAILED,
};

/* Whether the transport takes output. */
enum LOOP__ONE_BYTE loop__flow {
    LOOP__FLOWING,
    LOOP__FULL,      /* not until the descriptor is writable */
    LOOP__SUSPENDED, /* not until the transport resumes it */
};

/* When a write leaves. */
enum LOOP__ONE_BYTE loop__timing { LOOP__AT_ONCE, LOOP__AFTER_CALLBACK, LOOP__AFTER_TURN };

/* A burst is the writes of one callback, or of one turn if the stream batches them. It is accepted
 * or refused as a whole. While one lasts, the stream is scheduled, and advancing sends nothing. */
enum LOOP__ONE_BYTE loop__burst {
    LOOP__NO_BURST,
    LOOP__FIRST_BURST, /* it found the queue empty */
    LOOP__LATER_BURST,
};

/* What the error handler may have to be called for when the stream ends. */
enum LOOP__ONE_BYTE loop__loss {
    LOOP__NO_LOSS,
    LOOP__WRITE_REFUSED, /* by a failed stream; the program may not have checked the write */
    LOOP__OUTPUT_DISCARDED,
};

struct loop__output {
    struct loop__output_queue queue;
    size_t backlog; /* how much of the queue later bursts have added; most_unsent bounds this */
    int16_t error;
    enum loop__output_state state;
    enum loop__flow flow;
    enum loop__timing timing;
    enum loop__burst burst;
    enum loop__loss loss;
    bool written; /* there has been output, so the kernel may hold some of it */
};

/* What writes a stream on the program's behalf: a pump, or loop_file_send. */
struct loop__feeder {
    /* The stream has advanced, so its output may have moved or failed. It may be NULL. */
    void (*notify)(loop_t *loop, struct loop__feeder *feeder);

    /* The stream is closing, or this is a forked child. The feeder must remove itself. */
    void (*cancel)(loop_t *loop, struct loop__feeder *feeder);
};

/* The future of loop_flush or loop_drain. */
struct loop__flush {
    struct loop__waiter waiter;
    uint64_t position; /* it settles when the stream's `sent` reaches this */
};

/* ---- What most streams never need ---- */

/* Measures how long a stream has gone without progress: see progress.c. */
struct loop__progress {
    struct loop__timer *timer;
    loop_ns timeout; /* 0 while nothing is measured */
    loop_ns latest;  /* when there last was progress */
    size_t undelivered;
};

/* State that another file keeps with a stream, such as a terminal's mode. */
struct loop__attachment {
    /* The stream is ending, and its descriptor is still open. It must not call the program. */
    void (*end)(loop_t *loop, struct loop__attachment *attachment);
};

enum { LOOP__LIMIT_COUNT = LOOP_LIMIT_CLOSE_TIMEOUT + 1 };

struct loop__stream_extra {
    int64_t limits[LOOP__LIMIT_COUNT]; /* by loop_stream_limit, with 0 for the default */
    size_t high_mark;                  /* the one in effect */
    struct loop__progress progress;
    struct loop__timer *retry_timer; /* for a send that has met a shortage in the kernel, or NULL */

    uint64_t sent;             /* bytes that the transport has taken since this struct was made */
    struct loop__link flushes; /* in order of position */
    struct loop__link closers; /* the futures of loop_close_wait */
    struct loop__feeder *feeder;

    struct loop__rights *rights;
    struct loop__attachment *terminal;
    int adopted_fd; /* the program's descriptor, if the stream opened its file again, or -1 */
    bool delivered; /* it is lingering, and the peer has everything */
};

/* ---- The stream ---- */

enum LOOP__ONE_BYTE loop__stream_phase {
    LOOP__STREAM_OPEN,
    LOOP__STREAM_FLUSHING,  /* it is closing, and still holds output */
    LOOP__STREAM_LINGERING, /* the kernel has all of the output, which a reset could destroy */
    LOOP__STREAM_DONE,      /* it lingers no longer */
};

enum LOOP__ONE_BYTE loop__stream_origin { LOOP__OPENED, LOOP__ACCEPTED, LOOP__BORROWED };

enum LOOP__ONE_BYTE loop__inheritance {
    LOOP__NOT_INHERITED,
    LOOP__INHERITED_UNUSED, /* this is a forked child, which has neither read nor written it */
    LOOP__INHERITED_USED,
};

struct loop__stream {
    struct loop__object object;
    const struct loop__transport *transport;
    struct loop__watcher *watcher;    /* NULL once a pipe's writing end has been shut down */
    struct loop__stream_extra *extra; /* or NULL */
    struct loop__input input;
    struct loop__output output;
    struct loop__link link; /* in at most one of the layer's lists */
    void *callback_arg;     /* it outlasts the callback, for loop_on_end */
    enum loop__stream_phase phase;
    enum loop__stream_origin origin;
    enum loop__inheritance inheritance;
    bool may_block : 1;           /* the descriptor may be in blocking mode */
    bool throttles : 1;           /* it is not read while its output is congested */
    bool ends_with_reset : 1;     /* it is closing, and its peer must not see a clean end */
    bool owes_reply : 1;          /* it has received something since it was last written */
    bool ends_when_idle : 1;      /* its server is shutting down */
    bool transport_has_input : 1; /* and no event will announce it */
    bool drops_input : 1;         /* a filter did not start, so no input may be kept */
    uint16_t group;               /* see group.h; 0 for none */
};

/* A group's index is its number less 1. */
struct loop__group_table {
    struct loop__stream_group **groups;
    size_t size;
    size_t first_free; /* no lower index is free */
};

/* The layer's state for one loop. */
struct loop__streams {
    struct loop__layer layer;
    struct loop__buffers buffers;
    char *shared_buffer; /* what a callback or a pump is read into */

    /* The streams that must advance when the running callback returns, and before the next wait. */
    struct loop__link after_callback, after_turn;
    struct loop__deferred callback_ended;
    bool is_serving; /* a reader is being served, and the watcher itself ends its callback */
    bool turn_is_ending;
    loop_ns held_since; /* when loop_drain first saw the running callback hold output, or 0 */

    struct loop__link lingering; /* oldest first */
    size_t lingering_count;
    size_t allowance; /* for lingering sockets, as linger.c last computed it */
    unsigned allowance_uses;

    size_t open_count;
    struct loop__group_table groups;
    struct loop__splice_pipe *splice_pipe; /* or NULL */
    size_t pump_count;
};

#endif
