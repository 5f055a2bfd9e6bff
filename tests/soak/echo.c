/* The server's side of a connection: by callback, by coroutine or by pump. */
#include "soak.h"

#include <errno.h>
#include <stdlib.h>

struct echoes echoes;

/* A forked child's loop_free ends every connection with -ECANCELED. */
static void finish(loop_t *loop, loop_id stream, int64_t result) {
    const bool was_reset = result == -ECONNRESET || result == -EPIPE || result == -ENOTCONN;
    if (!was_reset && result != -ECANCELED) must(result);
    echoes.reset += was_reset;
    echoes.open--;
    must(loop_close(loop, stream));
}

static size_t on_data(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                      void *arg) {
    if (status > 0) {
        loop_write(loop, stream, data, size); /* an error comes back as the status */
    } else {
        finish(loop, stream, status);
    }
    return size;
}

static int64_t copy(loop_t *loop, loop_id stream) {
    char buffer[4096];
    for (;;) {
        int64_t result = loop_await(loop, loop_read(loop, stream, buffer, sizeof buffer));
        if (result <= 0) return result;
        if (echoes.belong_to_parent) return -ECANCELED; /* both have what was read before a fork */
        loop_write(loop, stream, buffer, (size_t)result);
        result = loop_await(loop, loop_drain(loop, stream));
        if (result < 0) return result;
    }
}

/* The coroutine owns its argument, which holds the stream's id. */
static int64_t echo_by_future(loop_t *loop, void *arg) {
    const loop_id stream = *(loop_id *)arg;
    free(arg);
    static bool pumps;
    pumps = !pumps;
    finish(loop, stream,
           pumps ? loop_await(loop, loop_pump(loop, stream, stream)) : copy(loop, stream));
    return 0;
}

void start_echo(loop_t *loop, loop_id stream) {
    use_small_buffers(loop, stream);
    if (++echoes.open > echoes.most_open) echoes.most_open = echoes.open;
    if (echoes.served++ % 3 == 0) {
        must(loop_read_start(loop, stream, on_data, NULL));
        return;
    }
    loop_id *arg = malloc(sizeof *arg);
    require(arg);
    *arg = stream;
    must(loop_detach(loop, loop_spawn(loop, echo_by_future, arg)));
}
