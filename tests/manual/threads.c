/* Runs the fragment of docs/threads.md. */
#include "support/manual.h"

#include <loop/thread.h>
#include <pthread.h>
#include <signal.h>

#include "threads/a-server-on-every-processor.inc"

static char address[] = "unix:server";

static void *run_server(void *result) {
    *(int64_t *)result = serve_on_every_processor(address);
    return NULL;
}

static int64_t every_thread_greets_until_sigterm(loop_t *loop, void *arg) {
    int64_t result = -1;
    pthread_t server;
    assert_int_equal(pthread_create(&server, NULL, run_server, &result), 0);
    char line[64], last[64];
    snprintf(last, sizeof last, "hello from thread %u\n", loop_processor_count() - 1);
    do {
        loop_id stream = 0;
        while ((stream = loop_await(loop, loop_connect(loop, address))) < 0) stall(LOOP_MS);
        assert_ok(loop_await(loop, loop_read_line(loop, stream, line, sizeof line)));
        assert_ok(loop_close(loop, stream));
    } while (strcmp(line, last) != 0);
    assert_ok(kill(getpid(), SIGTERM));
    pthread_join(server, NULL);
    assert_int_equal(result, 0);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {REAL_TIME_SCENE(every_thread_greets_until_sigterm)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
