/* A coroutine for each of a listener's connections. */
#include "coroutine/coroutine.h"
#include "future/future_set.h"
#include "net/listener.h"
#include "stream/stream.h"

struct server {
    struct loop__acceptor acceptor;
    struct loop__listener *listener; /* NULL once it has stopped accepting */
    struct loop__future *future;
    struct loop__future_set connections; /* their coroutines */
    loop_serve_fn *fn;
    void *arg;
    int result;
    bool has_interrupted; /* its connections */
};

/* The future of loop_serve. */
struct serving {
    struct loop__future future;
    struct server *server;
};

/* The future of a connection's coroutine. */
struct connection {
    struct loop__coroutine_future spawn;
    struct server *server;
    loop_id stream;
    bool succeeded; /* its handler has returned 0 or more */
};

LOOP__ASSERT_FITS(struct connection, LOOP__LARGE_SLOT);

static void end_if_idle(loop_t *loop, struct server *server) {
    if (server->listener || !loop__future_set_is_empty(&server->connections)) return;
    loop__settle(loop, server->future, server->result);
    struct loop__connections *shutting_down = server->acceptor.connections;
    if (shutting_down) {
        shutting_down->acceptor = NULL;
        loop__connections_review(loop, shutting_down);
    }
    loop__memory_free(loop, server);
}

/* ---- Connections ---- */

/* A peer must not be able to fill the log. */
static bool is_peers_doing(loop_t *loop, loop_id id, int64_t error) {
    if (error == -ECONNRESET || error == -ECONNABORTED || error == -EPIPE || error == -ENOTCONN ||
        error == -ETIMEDOUT || error == -LOOP_ETRUNCATED || error == -EMSGSIZE) {
        return true;
    }
    struct loop__stream *stream = NULL;
    return error != -ENOMEM && loop__stream_find(loop, id, &stream) == 0 &&
           (error == stream->input.error || error == stream->output.error);
}

static int64_t converse(loop_t *loop, void *arg) {
    struct connection *connection = arg;
    const struct server *server = connection->server;
    const int64_t result = server->fn(loop, connection->stream, server->arg);
    connection->succeeded = result >= 0;
    return result < 0 && is_peers_doing(loop, connection->stream, result) ? 0 : result;
}

/* The stream is closed here, since a coroutine that is dropped never returns. After a failure the
 * peer sees a reset, so that half a reply does not look whole. */
static void connection_ended(loop_t *loop, struct loop__node *node) {
    struct loop__future *coroutine = loop__future_of(node);
    struct connection *connection = (struct connection *)coroutine;
    struct server *server = connection->server;
    struct loop__stream *stream = NULL;
    if (loop__stream_find(loop, connection->stream, &stream) == 0) {
        loop__stream_close(loop, stream, !connection->succeeded);
    }
    loop__future_set_remove(coroutine);
    end_if_idle(loop, server);
    loop__future_discard(loop, coroutine, "serving a connection");
}

static int take(loop_t *loop, struct loop__acceptor *acceptor, loop_id stream) {
    struct server *server = (struct server *)acceptor;
    struct loop__coroutine_future *spawn = NULL;
    const int result = loop__spawn_with_state(loop, converse, &spawn);
    if (result < 0) return result;
    struct connection *connection = (struct connection *)spawn;
    connection->server = server;
    connection->stream = stream;
    connection->succeeded = false;
    loop__future_set_add(loop, &server->connections, &spawn->future, connection_ended, NULL);
    return 0;
}

/* ---- The end ---- */

static void stop_accepting(loop_t *loop, struct server *server, int result) {
    server->listener = NULL;
    server->result = result;
    loop__set_active(loop, &server->future->object, false);
}

static void listener_ended(loop_t *loop, struct loop__acceptor *acceptor, int error) {
    stop_accepting(loop, (struct server *)acceptor, error);
    end_if_idle(loop, (struct server *)acceptor);
}

static void interrupt_connections(loop_t *loop, struct loop__acceptor *acceptor) {
    struct server *server = (struct server *)acceptor;
    if (server->has_interrupted) return;
    server->has_interrupted = true;
    loop__future_set_interrupt(loop, &server->connections);
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    struct server *server = ((struct serving *)future)->server;
    if (server->listener) {
        server->listener->acceptor = NULL;
        loop__listener_update(loop, server->listener);
    }
    stop_accepting(loop, server, server->result ? server->result : -ECANCELED);
    interrupt_connections(loop, &server->acceptor);
    end_if_idle(loop, server);
    return NULL;
}

static void describe(const loop_t *loop, const struct loop__future *future,
                     struct loop__description *description) {
    (void)loop;
    const struct server *server = ((struct serving *)future)->server;
    if (server->listener) loop__describe_awaited(description, &server->listener->object);
    loop__future_set_describe(&server->connections, description);
}

loop_future loop_serve(loop_t *loop, loop_id listener, loop_serve_fn *fn, void *arg) {
    static const struct loop__operation operation = {
        .name = "serving", .interrupt = interrupt, .describe = describe};
    struct loop__listener *found = loop__find(loop, listener, LOOP__LISTENER_TAG);
    if (!fn || !found) return loop__failed(fn ? loop__find_error(loop, listener) : -EINVAL);
    if (loop__listener_has_consumer(found)) return loop__failed(-EBUSY);
    struct loop__future *future = NULL;
    const int result = loop__future_begin(loop, &operation, &future);
    if (result < 0) return loop__failed(result);

    struct server *server = loop__memory_new(loop, sizeof *server);
    if (!server) {
        loop__future_free(loop, future);
        return loop__failed(-ENOMEM);
    }
    *server = (struct server){
        .acceptor = {.take = take, .end = listener_ended, .abort = interrupt_connections},
        .listener = found,
        .future = future,
        .fn = fn,
        .arg = arg};
    loop__future_set_init(&server->connections);
    ((struct serving *)future)->server = server;
    loop__set_active(loop, &future->object, true);
    found->acceptor = &server->acceptor;
    loop__listener_update(loop, found);
    return loop__handle_of(future);
}
