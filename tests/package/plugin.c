/* A plug-in that holds the static library, and calls the functions whose names its host has too. */
#include <loop/coroutine.h>
#include <loop/pool.h>
#include <loop/stream.h>

static int64_t make_byte(void *arg) {
    (void)arg;
    return 'x';
}

static int64_t pass_a_byte(loop_t *loop, void *arg) {
    loop_id ends[2];
    const char sent = (char)loop_await(loop, loop_job(loop, make_byte, arg));
    char received = 0;
    int64_t result = loop_pipe(loop, ends);
    if (result >= 0) result = loop_write(loop, ends[1], &sent, 1);
    if (result >= 0) result = loop_close(loop, ends[1]);
    if (result >= 0) result = loop_await(loop, loop_read(loop, ends[0], &received, 1));
    return result < 0 ? result : received;
}

int plugin_run(void) {
    return (int)loop_main(NULL, pass_a_byte, NULL);
}
