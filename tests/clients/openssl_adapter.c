/* The OpenSSL adapter, against itself and against OpenSSL on a bare socket, in TLS 1.2 and 1.3. */
#include "identity.h"
#include "support/end_to_end.h"
#include "support/streams.h"

#include <loop/adapters/openssl.h>
#include <loop/file.h>

#include <signal.h>

static int version;
static struct identity ours, strangers;
static SSL_CTX *client_context, *server_context;

static SSL_CTX *new_context(const struct identity *own, const struct identity *trusted) {
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    assert_true(context && SSL_CTX_set_max_proto_version(context, version));
    if (own) assert_true(SSL_CTX_use_cert_and_key(context, own->certificate, own->key, NULL, 1));
    if (trusted)
        assert_true(X509_STORE_add_cert(SSL_CTX_get_cert_store(context), trusted->certificate));
    return context;
}

static void renew_contexts(void) {
    SSL_CTX_free(client_context);
    SSL_CTX_free(server_context);
    client_context = new_context(NULL, &ours);
    server_context = new_context(&ours, NULL);
}

static int set_up(void **state) {
    renew_contexts();
    return set_up_async(state);
}

#define TLS_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down_async)

/* ---- Both ends as streams ---- */

struct ends {
    loop_id client, server;
    int64_t connected, accepted;
};

static struct ends open_ends(loop_t *loop) {
    loop_id pair[2];
    assert_ok(loop_socket_pair(loop, pair));
    return (struct ends){.client = pair[0], .server = pair[1]};
}

static struct ends shake_hands(loop_t *loop, struct ends ends, const char *host,
                               const loop_tls_options *options) {
    const loop_future accepting = loop_tls_accept(loop, ends.server, server_context, NULL);
    ends.connected =
        result_of(loop, loop_tls_connect(loop, ends.client, client_context, host, options));
    ends.accepted = result_of(loop, accepting);
    return ends;
}

static struct ends try_host(loop_t *loop, const char *host) {
    return shake_hands(loop, open_ends(loop), host, NULL);
}

static struct ends secure_ends(loop_t *loop) {
    const struct ends ends = try_host(loop, "localhost");
    assert_int_equal(ends.connected, ends.client);
    assert_int_equal(ends.accepted, ends.server);
    assert_int_equal(SSL_version(loop_tls_ssl(loop, ends.client)), version);
    return ends;
}

static void expect_reason(loop_t *loop, loop_id stream, int64_t error, const char *part) {
    const char *reason = loop_tls_strerror(loop, stream, error);
    if (!strstr(reason, part)) fail_msg("\"%s\" does not say \"%s\"", reason, part);
    assert_int_equal(ERR_peek_error(), 0);
}

static void expect_exchange(loop_t *loop, struct ends ends) {
    char line[16];
    assert_ok(loop_printf(loop, ends.client, "ping %d\n", 1));
    assert_result(loop, loop_read_line(loop, ends.server, line, sizeof line), 7);
    assert_string_equal(line, "ping 1\n");
    assert_ok(loop_write(loop, ends.server, "pong", 4));
    expect_read(loop, ends.client, "pong");
}

static void a_client_accepts_each_way_of_writing_the_host_and_sends_only_names(void **state) {
    const char *const cases[][2] = {{"localhost", "localhost"},
                                    {"localhost:443", "localhost"},
                                    {"localhost.:https", "localhost"},
                                    {"a.wild.test", "a.wild.test"},
                                    {"127.0.0.1", NULL},
                                    {"127.0.0.1:443", NULL},
                                    {"::1", NULL},
                                    {"[::1]:443", NULL},
                                    {"[::1%lo]:443", NULL}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct ends ends = try_host(*state, cases[i][0]);
        assert_ok(ends.connected);
        const char *sent =
            SSL_get_servername(loop_tls_ssl(*state, ends.server), TLSEXT_NAMETYPE_host_name);
        assert_string_equal(sent ? sent : "none", cases[i][1] ? cases[i][1] : "none");
    }
}

static void a_client_refuses_a_certificate_for_another_host(void **state) {
    const char *const hosts[] = {"other.test", "a.b.wild.test", "127.0.0.2", "127.0.0.1.test",
                                 "[::2]:443"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        const struct ends ends = try_host(*state, hosts[i]);
        assert_int_equal(ends.connected, -LOOP_ECERTIFICATE);
        expect_reason(*state, ends.client, ends.connected, "mismatch");
        assert_int_equal(ends.accepted, -LOOP_ETLS);
        expect_reason(*state, ends.server, ends.accepted, "alert bad certificate");
    }
}

static void a_client_refuses_an_untrusted_certificate_unless_told_not_to_check(void **state) {
    SSL_CTX_free(client_context);
    client_context = new_context(NULL, &strangers);
    const struct ends refused = try_host(*state, "localhost");
    assert_int_equal(refused.connected, -LOOP_ECERTIFICATE);
    expect_reason(*state, refused.client, refused.connected, "signed certificate");
    assert_int_equal(loop_write(*state, refused.client, "secret", 6), -LOOP_ECERTIFICATE);
    assert_ok(loop_cancel(*state, refused.client));

    const loop_tls_options careless = {.skip_verification = true};
    expect_exchange(*state, shake_hands(*state, open_ends(*state), NULL, &careless));
}

static void a_host_that_would_turn_the_check_off_is_refused(void **state) {
    char long_name[300] = "";
    memset(long_name, 'a', sizeof long_name - 1);
    const char *const hosts[] = {NULL, "", ".", ".wild.test", ":443", "[]:443", long_name};
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        const struct link link = outbound(*state, UNIX);
        assert_result(*state, loop_tls_connect(*state, link.stream, client_context, hosts[i], NULL),
                      -EINVAL);
        expect_reason(*state, link.stream, -EINVAL, "not a host name");
        assert_int_equal(loop_write(*state, link.stream, "secret", 6), -EINVAL);
        assert_ok(loop_cancel(*state, link.stream));
        assert_int_equal(drain_descriptor(link.peer), 0);
    }
}

static void an_earlier_error_is_passed_on(void **state) {
    assert_result(*state,
                  loop_tls_connect(*state, -ECONNREFUSED, client_context, "localhost", NULL),
                  -ECONNREFUSED);
    assert_string_equal(loop_tls_strerror(*state, -ECONNREFUSED, -ECONNREFUSED),
                        strerror(ECONNREFUSED));
    assert_result(*state, loop_tls_accept(*state, outbound(*state, UNIX).stream, NULL, NULL),
                  -EINVAL);
}

static int present_identity(SSL *ssl, void *arg) {
    const struct identity *identity = arg;
    return SSL_use_cert_and_key(ssl, identity->certificate, identity->key, NULL, 1) ? 0 : -EINVAL;
}

static void a_server_can_require_a_certificate(void **state) {
    SSL_CTX_free(server_context);
    server_context = new_context(&ours, &strangers);
    SSL_CTX_set_verify(server_context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
    const struct ends anonymous = try_host(*state, "localhost");
    assert_int_equal(anonymous.accepted, -LOOP_ETLS);
    expect_reason(*state, anonymous.server, anonymous.accepted, "did not return a certificate");

    loop_tls_options options = {.configure = present_identity, .configure_arg = &ours};
    assert_int_equal(shake_hands(*state, open_ends(*state), "localhost", &options).accepted,
                     -LOOP_ECERTIFICATE);
    options.configure_arg = &strangers;
    expect_exchange(*state, shake_hands(*state, open_ends(*state), "localhost", &options));
}

static int resume(SSL *ssl, void *session) {
    return SSL_set_session(ssl, session) ? 0 : -EINVAL;
}

static void a_session_can_be_resumed(void **state) {
    const struct ends first = secure_ends(*state);
    expect_exchange(*state, first);
    SSL_SESSION *session = SSL_get1_session(loop_tls_ssl(*state, first.client));
    assert_ok(loop_close(*state, first.client));
    assert_ok(loop_close(*state, first.server));
    const loop_tls_options options = {.configure = resume, .configure_arg = session};
    const struct ends second = shake_hands(*state, open_ends(*state), "localhost", &options);
    SSL_SESSION_free(session);
    assert_true(SSL_session_reused(loop_tls_ssl(*state, second.server)));
}

static void a_server_that_asks_for_certificates_can_resume_a_session(void **state) {
    char path[] = "/tmp/libloop-identity-XXXXXX";
    assert_ok(close(mkstemp(path)));
    save_identity(path, "DNS:localhost");
    SSL_CTX_free(server_context);
    server_context = loop_tls_server_context(path, path, NULL);
    const int is_trusted = SSL_CTX_load_verify_locations(client_context, path, NULL);
    assert_ok(unlink(path));
    assert_true(server_context && is_trusted);
    SSL_CTX_set_verify(server_context, SSL_VERIFY_PEER, NULL);
    a_session_can_be_resumed(state);
}

static void alpn_takes_the_first_of_the_servers_protocols_that_is_offered(void **state) {
    assert_ok(loop_tls_set_protocols(server_context, "h3, h2,http/1.1"));
    assert_string_equal(loop_tls_protocol(*state, secure_ends(*state).server), "");
    assert_ok(loop_tls_set_protocols(client_context, "http/1.1,h,h2"));
    const struct ends ends = secure_ends(*state);
    assert_string_equal(loop_tls_protocol(*state, ends.client), "h2");
    assert_string_equal(loop_tls_protocol(*state, ends.server), "h2");

    assert_ok(loop_tls_set_protocols(client_context, "h22"));
    const struct ends refused = try_host(*state, "localhost");
    expect_reason(*state, refused.client, refused.connected, "no application protocol");
    const char *const bad[] = {NULL, "", ",", "h2,", "h2,,h3", "h2 h3"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(loop_tls_set_protocols(client_context, bad[i]), -EINVAL);
    }
}

static void closing_is_a_clean_end_and_cancelling_is_not(void **state) {
    const struct ends closed = secure_ends(*state), cancelled = secure_ends(*state);
    assert_ok(loop_shutdown(*state, closed.client));
    assert_int_equal(next_read(*state, closed.server), 0);
    assert_ok(loop_write(*state, closed.server, "bye", 3));
    assert_ok(loop_close(*state, closed.server));
    expect_read(*state, closed.client, "bye");
    assert_int_equal(next_read(*state, closed.client), 0);

    char all[16];
    assert_ok(loop_write(*state, cancelled.server, "half", 4));
    assert_ok(loop_cancel(*state, cancelled.server));
    assert_result(*state, loop_read_all(*state, cancelled.client, all, sizeof all),
                  -LOOP_ETRUNCATED);
    expect_reason(*state, cancelled.client, -LOOP_ETRUNCATED, "cut short");
}

static void a_client_that_speaks_and_leaves_at_once_is_still_heard(void **state) {
    const struct ends ends = open_ends(*state);
    const loop_future accepting = loop_tls_accept(*state, ends.server, server_context, NULL);
    assert_result(*state, loop_tls_connect(*state, ends.client, client_context, "localhost", NULL),
                  ends.client);
    assert_ok(loop_write(*state, ends.client, "bye", 3));
    assert_ok(loop_cancel(*state, ends.client));
    assert_result(*state, accepting, ends.server);
    expect_read(*state, ends.server, "bye");
}

static void leave_stale_error(loop_t *loop, void *arg) {
    assert_null(BIO_new_file("/nonexistent/file", "r"));
    assert_int_not_equal(ERR_peek_error(), 0);
}

static void a_stale_entry_in_the_error_queue_does_no_harm(void **state) {
    const loop_id hook = assert_ok(loop_after_wait(*state, leave_stale_error, NULL));
    const struct ends ends = secure_ends(*state);
    char byte = 0;
    const loop_future read = loop_read(*state, ends.client, &byte, 1); /* tickets, and no data */
    run_ready(*state);
    assert_ok(loop_write(*state, ends.server, "x", 1));
    assert_result(*state, read, 1);
    expect_exchange(*state, ends);
    leave_stale_error(*state, NULL);
    assert_ok(loop_shutdown(*state, ends.client));
    assert_int_equal(next_read(*state, ends.server), 0);
    assert_ok(loop_cancel(*state, hook));
    ERR_clear_error();
}

static void starttls_upgrades_a_stream_that_is_in_use(void **state) {
    struct ends ends = open_ends(*state);
    expect_exchange(*state, ends);
    ends = shake_hands(*state, ends, "localhost", NULL);
    assert_non_null(loop_tls_ssl(*state, ends.client));
    expect_exchange(*state, ends);
}

static void plaintext_sent_behind_starttls_fails_the_handshake(void **state) {
    struct ends ends = open_ends(*state);
    char line[16];
    assert_ok(loop_printf(*state, ends.client, "STARTTLS\ninjected\n"));
    assert_result(*state, loop_read_line(*state, ends.server, line, sizeof line), 9);
    ends = shake_hands(*state, ends, "localhost", NULL);
    assert_int_equal(ends.accepted, -LOOP_ETLS);
    assert_result(*state, loop_read_line(*state, ends.server, line, sizeof line), -LOOP_ETLS);
}

static void a_peer_that_trickles_its_handshake_is_timed_out(void **state) {
    const struct link link = outbound(*state, UNIX);
    const loop_tls_options options = {.handshake_timeout = 5 * LOOP_SEC};
    const loop_future accepting = loop_tls_accept(*state, link.stream, server_context, &options);
    for (const char *byte = "\x16\x03\x01\x01"; *byte; byte++) {
        assert_int_equal(write(link.peer, byte, 1), 1);
        assert_result(*state, loop_sleep(*state, LOOP_SEC), 0);
    }
    assert_settles_at(*state, accepting, -ETIMEDOUT, 5 * LOOP_SEC);
}

static void a_damaged_record_fails_the_stream_after_the_good_ones(void **state) {
    const struct ends ends = secure_ends(*state);
    static const char forged[5 + 32] = "\x17\x03\x03\x00\x20";
    assert_ok(loop_write(*state, ends.client, "good", 4));
    assert_int_equal(write(loop_stream_fd(*state, ends.client), forged, sizeof forged),
                     sizeof forged);
    expect_read(*state, ends.server, "good");
    assert_int_equal(next_read(*state, ends.server), -LOOP_ETLS);
    expect_reason(*state, ends.server, -LOOP_ETLS, "bad record mac");
}

static void a_file_goes_through_tls_inside_tls(void **state) {
    enum { SIZE = 900 * KB };
    const struct ends ends = shake_hands(*state, secure_ends(*state), "localhost", NULL);
    assert_ok(ends.connected);
    const int file = open_file();
    assert_int_equal(write(file, pattern(0), SIZE), SIZE);
    struct sink sink = {.status = 1};
    assert_ok(loop_read_start(*state, ends.client, sink_data, &sink));
    assert_result(*state, loop_file_send(*state, file, ends.server, 0, SIZE), SIZE);
    assert_ok(loop_shutdown(*state, ends.server));
    run_to_end(*state);
    assert_sunk(sink, SIZE);
}

static void count_record(int is_written, int record_version, int type, const void *data,
                         size_t size, SSL *ssl, void *count) {
    if (is_written && type == SSL3_RT_HEADER) ++*(int *)count;
}

static size_t answer_a_byte(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                            void *arg) {
    assert_ok(loop_printf(loop, stream, "<%c>", *data));
    return 1;
}

static void pipelined_replies_share_a_record(void **state) {
    const struct ends ends = secure_ends(*state);
    int records = 0;
    SSL_set_msg_callback(loop_tls_ssl(*state, ends.server), count_record);
    SSL_set_msg_callback_arg(loop_tls_ssl(*state, ends.server), &records);
    for (const char *byte = "abc"; *byte; byte++)
        assert_ok(loop_write(*state, ends.client, byte, 1));
    assert_ok(loop_read_start(*state, ends.server, answer_a_byte, NULL));
    expect_read(*state, ends.client, "<a><b><c>");
    assert_int_equal(records, 1);
    assert_ok(loop_cancel(*state, ends.server));
}

static void the_program_may_keep_the_connection_after_the_stream(void **state) {
    const struct ends ends = secure_ends(*state);
    SSL *ssl = loop_tls_ssl(*state, ends.client);
    assert_true(SSL_up_ref(ssl));
    assert_ok(loop_cancel(*state, ends.client));
    assert_null(loop_tls_ssl(*state, ends.client));
    assert_null(SSL_get_rbio(ssl));
    SSL_free(ssl);
}

static void a_context_that_cannot_be_made_says_why(void **state) {
    const char *problem = NULL;
    assert_null(loop_tls_client_context("/nonexistent/file", &problem));
    assert_string_equal(problem, strerror(ENOENT));
    assert_null(loop_tls_server_context("/dev/null", "/dev/null", &problem));
    assert_string_equal(problem, "no start line");
    assert_null(loop_tls_server_context(NULL, NULL, NULL));
    assert_int_equal(ERR_peek_error(), 0);
}

/* ---- Running out of memory ---- */

static int allocations_left = -1; /* until one of OpenSSL's fails, or -1 */

static void *allocate(size_t size, const char *file, int line) {
    return allocations_left >= 0 && allocations_left-- == 0 ? NULL : malloc(size);
}

static void *reallocate(void *block, size_t size, const char *file, int line) {
    return realloc(block, size);
}

static void deallocate(void *block, const char *file, int line) {
    free(block);
}

static void a_start_that_lacks_memory_sends_nothing_in_the_clear(void **state) {
    secure_ends(*state); /* OpenSSL does not recover if its first use fails */
    int failures = 0;
    for (int nth = 0;; nth++) {
        const struct link link = outbound(*state, UNIX);
        assert_ok(shutdown(link.peer, SHUT_WR));
        allocations_left = nth;
        const loop_future connecting =
            loop_tls_connect(*state, link.stream, client_context, "localhost", NULL);
        const bool has_struck = allocations_left < 0;
        allocations_left = -1;
        const int64_t result = result_of(*state, connecting);
        if (result != -LOOP_ETRUNCATED) assert_int_equal(result, -ENOMEM);
        failures += result == -ENOMEM;
        assert_int_equal(loop_write(*state, link.stream, "secret", 6), result);
        assert_ok(loop_cancel(*state, link.stream));
        close_now(link.peer);
        if (!has_struck) break;
    }
    assert_at_least(failures, 4);
}

/* ---- The peer as OpenSSL on a bare socket ---- */

static SSL *bare;
static size_t unfinished_write; /* OpenSSL must be offered that many bytes again */

static void start_bare(loop_t *loop, loop_id stream, int peer) {
    static bool stream_is_server;
    stream_is_server = !stream_is_server;
    SSL_free(bare);
    bare = SSL_new(stream_is_server ? client_context : server_context);
    unfinished_write = 0;
    assert_true(bare && SSL_set_fd(bare, peer));
    SSL_set_mode(bare, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_ENABLE_PARTIAL_WRITE);
    (stream_is_server ? SSL_set_connect_state : SSL_set_accept_state)(bare);

    struct outcome outcome = {0};
    observe(loop,
            stream_is_server ? loop_tls_accept(loop, stream, server_context, NULL)
                             : loop_tls_connect(loop, stream, client_context, "localhost", NULL),
            &outcome);
    while (SSL_do_handshake(bare) != 1 || outcome.calls == 0) assert_ok(loop_run_once(loop, 0));
    assert_outcome(outcome, stream);
}

static ssize_t as_system_call(int returned) {
    const int cause = SSL_get_error(bare, returned), error = errno;
    ERR_clear_error();
    if (cause == SSL_ERROR_NONE) return returned;
    if (cause == SSL_ERROR_ZERO_RETURN) return 0;
    const bool waits = cause == SSL_ERROR_WANT_READ || cause == SSL_ERROR_WANT_WRITE;
    errno = waits ? EAGAIN : cause == SSL_ERROR_SYSCALL && error ? error : EPROTO;
    return -1;
}

static ssize_t read_bare(int peer, void *buffer, size_t size) {
    errno = 0;
    return as_system_call(SSL_read(bare, buffer, (int)size));
}

static ssize_t write_bare(int peer, const void *data, size_t size) {
    if (unfinished_write) size = unfinished_write;
    errno = 0;
    const ssize_t count = as_system_call(SSL_write(bare, data, (int)size));
    unfinished_write = count < 0 ? size : 0;
    return count;
}

static void a_key_update_is_answered_and_renegotiation_is_refused(void **state) {
    const struct link link = outbound(*state, UNIX);
    start_bare(*state, link.stream, link.peer);
    char byte = 0;
    const loop_future read = loop_read(*state, link.stream, &byte, 1);
    if (version == TLS1_3_VERSION) {
        assert_true(SSL_key_update(bare, SSL_KEY_UPDATE_REQUESTED));
        assert_int_equal(write_bare(link.peer, "x", 1), 1);
        assert_result(*state, read, 1);
        assert_ok(loop_write(*state, link.stream, "y", 1));
        assert_int_equal(read_bare(link.peer, &byte, 1), 1);
        assert_int_equal(byte, 'y');
        return;
    }
    assert_true(SSL_renegotiate(bare));
    SSL_do_handshake(bare);
    run_ready(*state);
    assert_int_equal(read_bare(link.peer, &byte, 1), -1);
    assert_int_equal(errno, EPROTO);
    assert_result(*state, read, -LOOP_ETLS);
}

static void the_peer_gets_everything_or_one_side_learns_of_the_loss(void **state) {
    static const struct peer_protocol protocol = {.start = start_bare,
                                                  .read = read_bare,
                                                  .write = write_bare,
                                                  .needs_sockets = true,
                                                  .has_records = true};
    renew_contexts();
    run_end_to_end(&protocol, scaled(150));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TLS_TEST(a_client_accepts_each_way_of_writing_the_host_and_sends_only_names),
        TLS_TEST(a_client_refuses_a_certificate_for_another_host),
        TLS_TEST(a_client_refuses_an_untrusted_certificate_unless_told_not_to_check),
        TLS_TEST(a_host_that_would_turn_the_check_off_is_refused),
        TLS_TEST(an_earlier_error_is_passed_on),
        TLS_TEST(a_server_can_require_a_certificate),
        TLS_TEST(a_session_can_be_resumed),
        TLS_TEST(a_server_that_asks_for_certificates_can_resume_a_session),
        TLS_TEST(alpn_takes_the_first_of_the_servers_protocols_that_is_offered),
        TLS_TEST(closing_is_a_clean_end_and_cancelling_is_not),
        TLS_TEST(a_client_that_speaks_and_leaves_at_once_is_still_heard),
        TLS_TEST(a_stale_entry_in_the_error_queue_does_no_harm),
        TLS_TEST(starttls_upgrades_a_stream_that_is_in_use),
        TLS_TEST(plaintext_sent_behind_starttls_fails_the_handshake),
        TLS_TEST(a_peer_that_trickles_its_handshake_is_timed_out),
        TLS_TEST(a_damaged_record_fails_the_stream_after_the_good_ones),
        TLS_TEST(a_file_goes_through_tls_inside_tls),
        TLS_TEST(pipelined_replies_share_a_record),
        TLS_TEST(the_program_may_keep_the_connection_after_the_stream),
        TLS_TEST(a_context_that_cannot_be_made_says_why),
        TLS_TEST(a_start_that_lacks_memory_sends_nothing_in_the_clear),
        TLS_TEST(a_key_update_is_answered_and_renegotiation_is_refused),
        cmocka_unit_test_setup_teardown(the_peer_gets_everything_or_one_side_learns_of_the_loss,
                                        set_up_loopless, tear_down_end_to_end),
    };
    if (!CRYPTO_set_mem_functions(allocate, reallocate, deallocate)) return 1;
    (void)signal(SIGPIPE, SIG_IGN); /* for the bare peer */
    ours = make_identity("DNS:localhost,DNS:*.wild.test,IP:127.0.0.1,IP:::1");
    strangers = make_identity("DNS:stranger.test");
    int failures = 0;
    for (version = TLS1_2_VERSION; version <= TLS1_3_VERSION; version++) {
        failures += cmocka_run_group_tests(tests, NULL, NULL);
    }
    SSL_free(bare);
    SSL_CTX_free(client_context);
    SSL_CTX_free(server_context);
    free_identity(ours);
    free_identity(strangers);
    return failures != 0;
}
