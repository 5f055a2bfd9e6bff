/* Runs the fragments of docs/tls.md. */
#include "support/manual.h"

#include "clients/identity.c" /* NOLINT(bugprone-suspicious-include) */

#include <loop/adapters/openssl.h>

#include "tls/a-client.inc"
#include "tls/a-server.inc"
#include "tls/starttls.inc"
#include "tls/writing-a-filter.inc"

static SSL_CTX *client_context, *server_context;

static int64_t a_client_greets_a_server(loop_t *loop, void *arg) {
    char address[LOOP_ADDRESS_SIZE];
    const loop_future server =
        loop_serve(loop, listen_here(loop, address), echo_line, server_context);
    assert_int_equal(greet(loop, client_context, address), 6);
    assert_int_equal(greet(loop, server_context, "unix:missing"), -ENOENT);
    return loop_detach(loop, server);
}

static int64_t answer_starttls(loop_t *loop, loop_id client, void *arg) {
    assert_ok(upgrade(loop, client, server_context));
    return loop_printf(loop, client, "secret");
}

static int64_t a_conversation_is_upgraded(loop_t *loop, void *arg) {
    char address[LOOP_ADDRESS_SIZE];
    const loop_future server = loop_serve(loop, listen_here(loop, address), answer_starttls, NULL);
    const loop_id stream = loop_await(loop, loop_connect(loop, address));
    expect_next(loop, stream, "220 Ready to start TLS\r\n");
    assert_awaits(loop, loop_tls_connect(loop, stream, client_context, address, NULL), stream);
    expect_rest(loop, stream, "secret");
    assert_ok(loop_close(loop, stream));
    return loop_detach(loop, server);
}

static int64_t a_filter_changes_case(loop_t *loop, void *arg) {
    loop_id ends[2];
    assert_ok(loop_socket_pair(loop, ends));
    assert_awaits(loop, shout(loop, ends[0]), ends[0]);
    assert_ok(loop_printf(loop, ends[0], "ping"));
    expect_next(loop, ends[1], "PING");
    assert_ok(loop_printf(loop, ends[1], "PONG"));
    expect_next(loop, ends[0], "pong");
    return 0;
}

int main(void) {
    save_identity("both.pem", "IP:127.0.0.1");
    client_context = loop_tls_client_context("both.pem", NULL);
    server_context = loop_tls_server_context("both.pem", "both.pem", NULL);

    const struct CMUnitTest tests[] = {REAL_TIME_SCENE(a_client_greets_a_server),
                                       REAL_TIME_SCENE(a_conversation_is_upgraded),
                                       REAL_TIME_SCENE(a_filter_changes_case)};
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    SSL_CTX_free(client_context);
    SSL_CTX_free(server_context);
    return failures;
}
