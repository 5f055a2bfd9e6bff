/* Runs the server that the last steps of docs/tutorial.md build. */
#include "support/manual.h"

#include "clients/identity.c" /* NOLINT(bugprone-suspicious-include) */

#include <loop/adapters/openssl.h>
#include <pthread.h>

#include "tutorial/5-limits.inc"
#include "tutorial/6-tls.inc"
#include "tutorial/7-graceful-shutdown.inc"
#define main server_main
#include "tutorial/8-threads.inc"
#undef main

static char address[] = "unix:server", pem[] = "both.pem";

static void *run_server(void *status) {
    *(int *)status = server_main(4, (char *[]){"server", address, pem, pem, NULL});
    return NULL;
}

static loop_id connect_securely(loop_t *loop, SSL_CTX *context) {
    loop_id stream = 0;
    while ((stream = loop_await(loop, loop_connect(loop, address))) < 0) stall(LOOP_MS);
    assert_awaits(loop, loop_tls_connect(loop, stream, context, "localhost", NULL), stream);
    assert_ok(loop_printf(loop, stream, "hello\n"));
    expect_next(loop, stream, "HELLO\n");
    return stream;
}

static int64_t the_server_has_limits_and_stops_gracefully(loop_t *loop, void *arg) {
    SSL_CTX *context = loop_tls_client_context(pem, NULL);
    int status = -1;
    pthread_t server;
    assert_int_equal(pthread_create(&server, NULL, run_server, &status), 0);

    char byte = 0;
    const loop_id greedy = connect_securely(loop, context);
    assert_ok(loop_printf(loop, greedy, "%2000d\n", 1));
    assert_true(loop_await(loop, loop_read(loop, greedy, &byte, 1)) < 0);
    assert_ok(loop_close(loop, greedy));

    const loop_id idle = connect_securely(loop, context), busy = connect_securely(loop, context);
    assert_ok(loop_printf(loop, busy, "one\nt"));
    expect_next(loop, busy, "ONE\n");
    assert_ok(kill(getpid(), SIGTERM));
    expect_rest(loop, idle, "");
    assert_ok(loop_printf(loop, busy, "wo\n"));
    expect_rest(loop, busy, "TWO\n");
    assert_ok(loop_await(loop, loop_close_wait(loop, idle)));
    assert_ok(loop_await(loop, loop_close_wait(loop, busy)));

    pthread_join(server, NULL);
    assert_int_equal(status, 0);
    SSL_CTX_free(context);
    return 0;
}

int main(void) {
    save_identity(pem, "DNS:localhost");
    const struct CMUnitTest tests[] = {REAL_TIME_SCENE(the_server_has_limits_and_stops_gracefully)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
