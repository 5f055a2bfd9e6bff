/* The file workloads on libloop. */
#include <loop/file.h>
#include <loop/stream.h>

#include "files.h"
#include "sending.h"

static loop_t *the_loop;
static struct lane {
    char *data;
    loop_file_info info;
} * lanes;

static void open_loop(size_t in_flight) {
    the_loop = loop_new(NULL);
    lanes = bench_allocate(in_flight, sizeof *lanes);
}

static void run_loop(void) {
    BENCH_CHECK(loop_run(the_loop) == 0);
}

static void on_read(loop_t *loop, int64_t size, void *arg) {
    (void)loop;
    struct lane *lane = arg;
    free(lane->data);
    file_done((size_t)(lane - lanes), size);
}

static void start_read(size_t lane, const char *path) {
    loop_then(the_loop, loop_path_read(the_loop, path, &lanes[lane].data, SIZE_MAX), on_read,
              &lanes[lane]);
}

static void on_stat(loop_t *loop, int64_t result, void *arg) {
    (void)loop;
    const struct lane *lane = arg;
    file_done((size_t)(lane - lanes), result < 0 ? result : lane->info.size);
}

static void start_stat(size_t lane, const char *path) {
    loop_then(the_loop, loop_path_stat(the_loop, path, &lanes[lane].info), on_stat, &lanes[lane]);
}

static loop_id stream;

/* Its own connections are non-blocking. */
static void take_socket(int fd) {
    open_loop(1);
    fcntl(fd, F_SETFL, O_NONBLOCK);
    stream = loop_stream_adopt(the_loop, fd);
}

static void on_sent(loop_t *loop, int64_t result, void *sent) {
    (void)loop;
    *(int64_t *)sent = result;
}

static int64_t send_whole(int file, int64_t size) {
    int64_t sent = 0;
    loop_then(the_loop, loop_file_send(the_loop, file, stream, 0, size), on_sent, &sent);
    run_loop();
    return sent;
}
