/* Counts a listener's open connections, for its limit and for a graceful shutdown. */
#include "net/connections.h"

#include "net/listener.h"

void loop__shutdown_settle(loop_t *loop, struct loop__shutdown *shutdown, int64_t result) {
    if (shutdown->connections) shutdown->connections->shutdown = NULL;
    loop__timer_free(loop, shutdown->timer);
    loop__settle(loop, &shutdown->future, result);
}

void loop__connections_review(loop_t *loop, struct loop__connections *connections) {
    if (connections->listener || connections->acceptor || connections->streams.count > 0) return;
    if (connections->shutdown) loop__shutdown_settle(loop, connections->shutdown, 0);
    loop__stream_group_unregister(loop, &connections->streams);
    loop__memory_free(loop, connections);
}

static void on_leave(loop_t *loop, struct loop__stream_group *streams) {
    struct loop__connections *connections = (struct loop__connections *)streams;
    if (!connections->listener) {
        loop__connections_review(loop, connections);
    } else if (streams->count + 1 == connections->most) {
        loop__listener_update(loop, connections->listener);
    }
}

int loop__connections_new(loop_t *loop, struct loop__listener *listener, size_t most) {
    struct loop__connections *connections = loop__memory_new(loop, sizeof *connections);
    if (!connections) return -ENOMEM;
    *connections = (struct loop__connections){
        .streams.on_leave = on_leave, .most = most ? most : SIZE_MAX, .listener = listener};
    const int result = loop__stream_group_register(loop, &connections->streams);
    if (result == 0) {
        listener->connections = connections;
    } else {
        loop__memory_free(loop, connections);
    }
    return result;
}
