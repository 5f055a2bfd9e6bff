/* The file workloads on libloop, by callbacks. */
#include "libloop/setup.h"

#include "workloads/large.h"
#include "workloads/sending.h"
#include "workloads/small.h"

#include <loop/stream.h>

static loop_then_fn on_result;

static void go_on(loop_t *loop, struct lane *lane) {
    if (advance(lane)) loop_then(loop, start_call(loop, lane), on_result, lane);
}

static void on_result(loop_t *loop, int64_t result, void *lane) {
    end_call(lane, result);
    go_on(loop, lane);
}

void run_lanes(size_t count) {
    for (size_t i = 0; i < count; i++) go_on(the_loop, &lanes[i]);
    BENCH_CHECK(loop_run(the_loop) == 0);
}

static loop_id stream;

/* Its own connections are non-blocking. */
void take_socket(int fd) {
    open_loop();
    fcntl(fd, F_SETFL, O_NONBLOCK);
    stream = loop_stream_adopt(the_loop, fd);
}

static void on_sent(loop_t *loop, int64_t result, void *sent) {
    (void)loop;
    *(int64_t *)sent = result;
}

int64_t send_whole(int file, int64_t size) {
    int64_t sent = 0;
    loop_then(the_loop, loop_file_send(the_loop, file, stream, 0, size), on_sent, &sent);
    BENCH_CHECK(loop_run(the_loop) == 0);
    return sent;
}
