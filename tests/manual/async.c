/* Runs the fragments of docs/async.md. */
#include "support/manual.h"

#include <loop/pool.h>
#include <loop/sync.h>

#include <pthread.h>
#include <signal.h>

static void on_done(loop_t *loop, int64_t result, void *calls) {
    assert_int_equal(result, 0);
    ++*(int *)calls;
}

static int64_t worker(loop_t *loop, void *calls) {
    return ++*(int *)calls;
}

static int64_t a_future_is_taken_in_three_ways(loop_t *loop, void *arg) {
    int calls = 0, *app = &calls;
#include "async/futures-and-coroutines.inc"
    assert_int_equal(result, 0);
    assert_int_equal(loop_now(loop), LOOP_SEC);
    assert_awaits(loop, loop_sleep(loop, 2 * LOOP_SEC), 0);
    assert_int_equal(calls, 2);
    return 0;
}

static int64_t take_a_minute(loop_t *loop, void *arg) {
    return loop_await(loop, loop_sleep(loop, 60 * LOOP_SEC));
}

static int64_t a_timeout_ends_a_coroutine(loop_t *loop, void *url) {
    loop_coroutine_fn *fetch = take_a_minute;
#include "async/a-timeout.inc"
    assert_int_equal(result, -ETIMEDOUT);
    assert_int_equal(loop_now(loop), 5 * LOOP_SEC);
    return 0;
}

static int64_t serve(loop_t *loop, void *outcome) {
    assert_ok(raise(SIGINT));
    return *(int64_t *)outcome = take_a_minute(loop, NULL);
}

static int64_t serve_until_signal(loop_t *loop, void *app) {
#include "async/shutting-down.inc"
}

static int64_t a_signal_interrupts_the_work(loop_t *loop, void *arg) {
    int64_t outcome = 0;
    assert_int_equal(serve_until_signal(loop, &outcome), SIGINT);
    assert_int_equal(outcome, -ECANCELED);
    return 0;
}

static int64_t say_goodbye(loop_t *loop, void *said) {
    return *(bool *)said = loop_await(loop, loop_sleep(loop, LOOP_SEC)) == 0;
}

static int64_t converse_politely(loop_t *loop, void *session) {
    loop_coroutine_fn *converse = take_a_minute;
#include "async/clean-up-that-has-to-await.inc"
}

static int64_t a_shield_awaits_after_an_interrupt(loop_t *loop, void *arg) {
    bool said = false;
    const loop_future talk = loop_spawn(loop, converse_politely, &said);
    assert_awaits(loop, loop_timeout(loop, talk, LOOP_SEC), -ETIMEDOUT);
    assert_true(said);
    return 0;
}

static int64_t download(loop_t *loop, void *file) {
    take_a_minute(loop, NULL);
    return ++*(int *)file;
}

static int64_t download_all(loop_t *loop, int *files, size_t count) {
#include "async/any-number-of-coroutines.inc"
}

static int64_t a_group_runs_its_members_together(loop_t *loop, void *arg) {
    int files[3] = {0};
    assert_int_equal(download_all(loop, files, 3), 0);
    assert_memory_equal(files, ((int[]){1, 1, 1}), sizeof files);
    assert_int_equal(loop_now(loop), 60 * LOOP_SEC);
    return 0;
}

struct site {
    loop_id permits;
    loop_ns next, starts[4];
    size_t visits;
};

static int64_t visit(loop_t *loop, struct site *site) {
    site->starts[site->visits++] = loop_now(loop) / LOOP_MS;
    return loop_await(loop, loop_sleep(loop, LOOP_SEC));
}

static int64_t visit_in_turn(loop_t *loop, void *arg) {
    struct site *site = arg;
#include "async/limiting-how-many-and-how-often.inc"
}

static int64_t visits_are_few_and_spaced(loop_t *loop, void *arg) {
    struct site site = {.permits = loop_semaphore_new(loop, 3)};
    loop_future visits[4];
    for (size_t i = 0; i < 4; i++) visits[i] = loop_spawn(loop, visit_in_turn, &site);
    assert_awaits(loop, loop_all(loop, visits, 4, NULL), 0);
    assert_memory_equal(site.starts, ((loop_ns[]){0, 100, 200, 1000}), sizeof site.starts);
    return 0;
}

static int handled;

static void handle(const int *item) {
    handled += *item;
}

static int64_t receive_either(loop_t *loop, loop_id urgent, loop_id bulk) {
    int item = 0;
#include "async/waiting-for-either-of-two-things.inc"
}

static int64_t a_race_keeps_both_items(loop_t *loop, void *arg) {
    const loop_id urgent = loop_channel_new(loop, 1, sizeof(int));
    const loop_id bulk = loop_channel_new(loop, 1, sizeof(int));
    assert_awaits(loop, loop_channel_send(loop, urgent, &(int){1}), 0);
    assert_awaits(loop, loop_channel_send(loop, bulk, &(int){10}), 0);
    assert_int_equal(receive_either(loop, urgent, bulk), 1);
    assert_int_equal(receive_either(loop, urgent, bulk), 1);
    assert_int_equal(handled, 11);
    return 0;
}

#include "async/returning-a-connection.inc"

static int64_t a_connection_that_nobody_receives_is_released(loop_t *loop, void *arg) {
    char address[LOOP_ADDRESS_SIZE], text[16];
    const loop_id listener = listen_here(loop, address);
    assert_ok(loop_detach(loop, loop_spawn(loop, log_in, address)));
    const loop_id client = loop_await(loop, loop_accept(loop, listener));
    while (loop_await(loop, loop_read(loop, client, text, sizeof text)) > 0) continue;
    assert_ok(loop_cancel(loop, client));
    return loop_close(loop, listener);
}

static int reloads;

static int64_t reload(loop_t *loop) {
    if (++reloads == 2) return -ENOENT;
    assert_ok(raise(SIGHUP));
    return loop_await(loop, loop_sleep(loop, LOOP_MS));
}

static int64_t reload_on_signal(loop_t *loop, void *arg) {
#include "async/reloading-on-a-signal.inc"
}

static int64_t a_signal_during_a_reload_starts_another(loop_t *loop, void *arg) {
    const loop_future reloading = loop_spawn(loop, reload_on_signal, NULL);
    assert_awaits(loop, loop_yield(loop), 0);
    assert_ok(raise(SIGHUP));
    assert_awaits(loop, reloading, -ENOENT);
    return 0;
}

#include "async/steps-without-a-coroutine.inc"

static int64_t a_chain_settles_with_its_last_result_or_its_first_error(loop_t *loop, void *arg) {
    char address[LOOP_ADDRESS_SIZE];
    const loop_id listener = listen_here(loop, address);
    struct greeting greeting;
    const loop_future chain = read_greeting(loop, address, &greeting);
    const loop_id client = loop_await(loop, loop_accept(loop, listener));
    assert_ok(loop_printf(loop, client, "hello\n"));
    assert_awaits(loop, chain, 6);
    assert_string_equal(greeting.line, "hello\n");
    expect_rest(loop, client, "");
    assert_ok(loop_close(loop, client));
    assert_awaits(loop, read_greeting(loop, "localhost", &greeting), -LOOP_ENOPORT);
    return 0;
}

static int64_t compress(void *chunk) {
    return *(int *)chunk / 2;
}

static int64_t a_job_settles_with_its_result(loop_t *loop, void *arg) {
    int chunk = 84;
#include "async/threads.inc"
    assert_int_equal(size, 42);
    return 0;
}

struct request {
    loop_future promise;
    loop_sender *sender;
    pthread_t thread;
};

static void ask_to_stop(loop_t *loop, void *request) {
    fail_msg("nothing interrupts the request");
}

static void *answer(void *arg) {
    const struct request *request = arg;
    const int64_t result = 42;
#include "async/threads-3.inc"
    return NULL;
}

static void start_on_another_thread(struct request *request) {
    assert_int_equal(pthread_create(&request->thread, NULL, answer, request), 0);
}

static int64_t a_thread_settles_a_promise(loop_t *loop, void *arg) {
    struct request *request = &(struct request){0};
#include "async/threads-2.inc"
    assert_int_equal(result, 42);
    return pthread_join(request->thread, NULL);
}

#include "async/retrying.inc"

static int64_t hang_twice(loop_t *loop, void *attempts) {
    return ++*(int *)attempts > 2 ? 7 : loop_await(loop, loop_sleep(loop, LOOP_FOREVER));
}

static int64_t fail_with(loop_t *loop, void *error) {
    return *(int *)error;
}

static int64_t only_temporary_errors_are_retried(loop_t *loop, void *arg) {
    assert_int_equal(retry(loop, fail_with, &(int){-LOOP_ECERTIFICATE}), -LOOP_ECERTIFICATE);
    assert_int_equal(loop_now(loop), 0);
    assert_int_equal(retry(loop, fail_with, &(int){-ECONNREFUSED}), -ECONNREFUSED);
    assert_int_equal(loop_now(loop), 12700 * LOOP_MS);
    assert_int_equal(retry(loop, hang_twice, &(int){0}), 7);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        VIRTUAL_TIME_SCENE(only_temporary_errors_are_retried),
        VIRTUAL_TIME_SCENE(a_future_is_taken_in_three_ways),
        VIRTUAL_TIME_SCENE(a_timeout_ends_a_coroutine),
        REAL_TIME_SCENE(a_signal_interrupts_the_work),
        VIRTUAL_TIME_SCENE(a_shield_awaits_after_an_interrupt),
        VIRTUAL_TIME_SCENE(a_group_runs_its_members_together),
        VIRTUAL_TIME_SCENE(visits_are_few_and_spaced),
        VIRTUAL_TIME_SCENE(a_race_keeps_both_items),
        VIRTUAL_TIME_SCENE(a_connection_that_nobody_receives_is_released),
        VIRTUAL_TIME_SCENE(a_signal_during_a_reload_starts_another),
        REAL_TIME_SCENE(a_chain_settles_with_its_last_result_or_its_first_error),
        REAL_TIME_SCENE(a_job_settles_with_its_result),
        REAL_TIME_SCENE(a_thread_settles_a_promise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
