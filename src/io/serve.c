/* A coroutine for each of a listener's connections. */
#include "async/crew.h"
#include "io/listener.h"
#include "io/stream.h"

#include <loop/coroutine.h>

/* It is its future's data. */
struct server {
    struct loop__acceptor acceptor;
    struct loop__socket *socket; /* NULL once it has stopped accepting */
    struct loop__future *future;
    struct loop__crew connections; /* a member's arg is the server, and its id is its stream */
    struct loop__fan fan;
    loop_serve_fn *fn;
    void *arg;
    int result;
};

static void end_if_idle(loop_t *loop, struct server *server) {
    if (server->socket || !loop__crew_is_empty(&server->connections)) return;
    loop__settle(loop, server->future, server->result);
    loop__deallocate(&loop->allocator, server);
}

/* ---- Connections ---- */

/* A peer must not be able to fill the log. */
static bool is_peers_doing(loop_t *loop, loop_id id, int64_t error) {
    if (error == -ECONNRESET || error == -ECONNABORTED || error == -EPIPE || error == -ENOTCONN ||
        error == -ETIMEDOUT || error == -LOOP_ETRUNCATED || error == -EMSGSIZE) {
        return true;
    }
    struct loop__stream *stream = NULL;
    return error != -ENOMEM && loop__stream_find(loop, id, &stream) == 0 && stream->error == error;
}

static int64_t converse(loop_t *loop, void *arg) {
    const struct loop__member *connection = arg;
    const struct server *server = connection->object.arg;
    const int64_t result = server->fn(loop, connection->id, server->arg);
    return result < 0 && is_peers_doing(loop, connection->id, result) ? 0 : result;
}

/* The stream is closed here, since a coroutine that is dropped never returns. */
static void connection_ended(loop_t *loop, struct loop__node *node) {
    struct loop__future *coroutine = loop__future_of(node);
    struct loop__member *connection = coroutine->object.arg;
    struct server *server = connection->object.arg;
    if (loop_close(loop, connection->id) == -ENOMEM) loop_cancel(loop, connection->id);
    loop__list_cut(&connection->link);
    loop__object_free(loop, &connection->object);
    end_if_idle(loop, server);
    loop__future_discard(loop, coroutine, "serving a connection");
}

static int take(loop_t *loop, struct loop__acceptor *acceptor, loop_id stream) {
    struct server *server = (struct server *)acceptor;
    struct loop__member *connection = loop__object_new(loop, 0, server);
    if (!connection) return -ENOMEM;
    const int64_t result =
        loop__future_find(loop, loop_spawn(loop, converse, connection), &connection->future);
    if (result < 0) {
        loop__object_free(loop, &connection->object);
        return (int)result;
    }
    connection->id = stream;
    loop__crew_add(loop, &server->connections, connection, connection_ended);
    return 0;
}

/* ---- The end ---- */

static void stop_accepting(loop_t *loop, struct server *server, int result) {
    server->socket = NULL;
    server->result = result;
    loop__set_active(loop, &server->future->object, false);
}

static void listener_ended(loop_t *loop, struct loop__acceptor *acceptor, int error) {
    stop_accepting(loop, (struct server *)acceptor, error);
    end_if_idle(loop, (struct server *)acceptor);
}

static void swept(loop_t *loop, struct loop__crew *connections) {
    end_if_idle(loop, LOOP__OWNER(connections, struct server, connections));
}

static void interrupt_connections(loop_t *loop, struct loop__fan *fan) {
    struct server *server = LOOP__OWNER(fan, struct server, fan);
    loop__crew_interrupt(loop, &server->connections, swept);
    end_if_idle(loop, server);
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    struct server *server = future->data;
    if (server->socket) loop__listener_set_acceptor(loop, server->socket, NULL);
    stop_accepting(loop, server, server->result ? server->result : -ECANCELED);
    loop__fan_out(loop, &server->fan);
    return NULL;
}

static void describe(const loop_t *loop, const struct loop__future *future,
                     struct loop__description *description) {
    (void)loop;
    const struct server *server = future->data;
    if (server->socket) loop__describe_awaited(description, &server->socket->object);
    loop__crew_describe(&server->connections, description);
}

loop_future loop_serve(loop_t *loop, loop_id listener, loop_serve_fn *fn, void *arg) {
    static const struct loop__operation operation = {
        .name = "serving", .interrupt = interrupt, .describe = describe};
    struct loop__future *future = NULL;
    const int result =
        fn ? loop__socket_begin(loop, listener, &loop__listener_kind, &operation, &future)
           : -EINVAL;
    if (result < 0) return loop__failed(result);

    struct loop__socket *socket = future->data;
    const bool busy = loop__socket_is_heard(socket);
    struct server *server = busy ? NULL : loop__allocate(&loop->allocator, sizeof *server);
    if (!server) {
        loop__future_free(loop, future);
        return loop__failed(busy ? -EBUSY : -ENOMEM);
    }
    *server = (struct server){.acceptor = {.take = take, .end = listener_ended},
                              .socket = socket,
                              .future = future,
                              .fan.spread = interrupt_connections,
                              .fn = fn,
                              .arg = arg};
    loop__crew_init(&server->connections);
    future->data = server;
    loop__set_active(loop, &future->object, true);
    loop__listener_set_acceptor(loop, socket, &server->acceptor);
    return loop__handle_of(future);
}
