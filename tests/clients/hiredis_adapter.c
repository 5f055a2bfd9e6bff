/* The hiredis adapter runs the timeouts of hiredis. */
#include "support/net.h"

#include <loop/adapters/hiredis.h>

enum { TIMEOUT_SECONDS = 3 };

static void record_reply(redisAsyncContext *context, void *reply, void *outcome) {
    const loop_hiredis *redis = context->data;
    record(redis->loop, reply ? REDIS_OK : context->c.err, outcome);
}

/* Returns the server's end of the connection. */
static loop_id attach(loop_t *loop, loop_hiredis *redis) {
    const loop_id listener = listen_locally(loop);
    const struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};
    redisOptions options = {.command_timeout = &timeout};
    REDIS_OPTIONS_SET_TCP(&options, "127.0.0.1",
                          ntohs(parsed(local_of(loop, listener)).ipv4.sin_port));
    redisAsyncContext *context = redisAsyncConnectWithOptions(&options);
    assert_non_null(context);
    context->data = redis;
    assert_int_equal(loop_hiredis_attach(redis, loop, context), 0);
    return result_of(loop, loop_accept(loop, listener));
}

static void assert_ping_times_out(loop_t *loop, const loop_hiredis *redis) {
    struct outcome ping = {0};
    const loop_ns start = loop_now(loop);
    assert_int_equal(redisAsyncCommand(redis->context, record_reply, &ping, "PING"), REDIS_OK);
    result_of(loop, loop_sleep(loop, LOOP_SEC * 2 * TIMEOUT_SECONDS));
    assert_outcome(ping, REDIS_ERR_TIMEOUT);
    assert_int_equal(ping.time - start, TIMEOUT_SECONDS * LOOP_SEC);
    assert_null(redis->context);
    assert_int_equal(loop_run_once(loop, 0), 0);
}

static void a_command_times_out_if_the_server_is_silent(void **state) {
    loop_hiredis redis;
    attach(*state, &redis);
    assert_ping_times_out(*state, &redis);
}

static void an_idle_connection_survives_the_timer_and_can_time_out_later(void **state) {
    loop_t *loop = *state;
    loop_hiredis redis;
    const loop_id server = attach(loop, &redis);
    struct outcome ping = {0};
    assert_int_equal(redisAsyncCommand(redis.context, record_reply, &ping, "PING"), REDIS_OK);
    assert_int_equal(loop_write(loop, server, "+PONG\r\n", 7), 0);
    result_of(loop, loop_sleep(loop, LOOP_SEC * 10 * TIMEOUT_SECONDS));
    assert_outcome(ping, REDIS_OK);

    assert_non_null(redis.context);
    assert_ping_times_out(loop, &redis);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        VIRTUAL_TIME_TEST(a_command_times_out_if_the_server_is_silent),
        VIRTUAL_TIME_TEST(an_idle_connection_survives_the_timer_and_can_time_out_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
