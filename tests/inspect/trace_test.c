/* Recording and writing a trace. json_test.py reads the JSON more closely. */
#include "support/futures.h"
#include "support/inspect_output.h"

#include <loop/coroutine.h>
#include <loop/pool.h>
#include <loop/stream.h>

#include <pthread.h>

static void start(loop_t *loop, size_t capacity) {
    assert_ok(loop_trace_start(loop, &(loop_trace_options){.capacity = capacity}));
    assert_ok(loop_label_function(loop, (void (*)(void))do_nothing, "nothing"));
}

static int64_t compute(void *arg) {
    return 0;
}

static int64_t worker(loop_t *loop, void *fd) {
    assert_ok(loop_await(loop, loop_sleep(loop, LOOP_SEC)));
    assert_ok(loop_await(loop, loop_wait_fd(loop, *(int *)fd, LOOP_READ)));
    return loop_await(loop, loop_job(loop, compute, NULL));
}

static void finished(loop_t *loop, int64_t result, void *arg) {}

static void the_library_goes_by_the_operation_and_the_program_by_its_own_names(void **state) {
    loop_t *loop = *state;
    int fd = open_readable_pipe().reader;
    start(loop, 100);
    assert_ok(LOOP_LABEL_FUNCTION(loop, worker));
    assert_ok(LOOP_LABEL_FUNCTION(loop, finished));
    assert_ok(LOOP_LABEL_FUNCTION(loop, compute));
    assert_ok(loop_then(loop, loop_spawn(loop, worker, &fd), finished, NULL));
    assert_int_equal(loop_run(loop), 0);
    assert_string_equal(callbacks_of(loop),
                        "task:worker timer:sleep task:worker descriptor:waiting for a descriptor "
                        "task:worker task:job task:worker microtask:finished");
    assert_contains(json_of(loop), "\"awaits\":\"sleep\"");
    assert_contains(json_of(loop), "\"awaits\":\"compute\"");
    assert_contains(json_of(loop), "\"name\":\"compute\",\"args\":{\"kind\":\"job\"");
}

static size_t take_all(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                       void *arg) {
    assert_ok(loop_microtask(loop, do_nothing, NULL));
    if (status <= 0) assert_ok(loop_cancel(loop, stream));
    return size;
}

static void a_stream_callback_goes_by_its_stream(void **state) {
    loop_t *loop = *state;
    const struct pair pair = open_socket_pair();
    const loop_id stream = loop_stream_adopt(loop, dup(pair.reader));
    start(loop, 100);
    assert_ok(loop_label(loop, stream, "peer"));
    assert_ok(loop_read_start(loop, stream, take_all, NULL));
    put_byte(pair.writer);
    close_now(pair.writer);
    assert_int_equal(loop_run(loop), 0);
    assert_string_equal(callbacks_of(loop),
                        "descriptor:peer microtask:nothing descriptor:peer microtask:nothing");
}

static void start_tracing(loop_t *loop, void *arg) {
    start(loop, 100);
    assert_ok(loop_microtask(loop, do_nothing, NULL));
}

static void stop_tracing(loop_t *loop, void *arg) {
    assert_ok(loop_trace_stop(loop));
}

static void it_starts_and_stops_from_a_callback(void **state) {
    loop_t *loop = *state;
    assert_ok(LOOP_LABEL_FUNCTION(loop, stop_tracing));
    loop_fn *const tasks[] = {do_nothing, start_tracing, do_nothing, stop_tracing, do_nothing};
    for (size_t i = 0; i < COUNT_OF(tasks); i++) assert_ok(loop_task(loop, tasks[i], NULL));
    assert_int_equal(loop_run(loop), 0);
    assert_string_equal(callbacks_of(loop),
                        "callback:began inspecting microtask:nothing task:nothing");
    assert_contains(json_of(loop), "\"stillQueued\":[[\"stop_tracing\",\"nothing\"],[]]");
    assert_ok(loop_trace_stop(loop));

    start(loop, 100);
    assert_string_equal(callbacks_of(loop), "");
    const size_t before = live_bytes();
    assert_ok(loop_trace_discard(loop));
    assert_at_most(live_bytes(), before - 100);
    assert_int_equal(loop_trace_write(loop, STDOUT_FILENO, LOOP_TRACE_JSON), -ENOENT);
}

static void a_full_ring_drops_the_oldest_and_says_so(void **state) {
    loop_t *loop = *state;
    start(loop, 3);
    assert_ok(LOOP_LABEL_FUNCTION(loop, stop_loop));
    assert_ok(loop_label(loop, loop_after(loop, LOOP_FOREVER, never_called, NULL), "lasting"));
    for (int i = 0; i < 10; i++) assert_ok(loop_task(loop, do_nothing, NULL));
    assert_ok(loop_task(loop, stop_loop, NULL));
    assert_int_equal(loop_run(loop), 1);
    assert_ok(loop_trace_stop(loop));

    /* The timer, the time outside, the wait, eleven tasks, and the time outside again. */
    assert_string_equal(callbacks_of(loop), "task:nothing task:stop_loop");
    assert_contains(json_of(loop), "\"dropped\":12,");
    assert_contains(json_of(loop), "\"12 earlier events were dropped\"");
    assert_contains(json_of(loop), "\"lasting\",\"args\":{\"kind\":\"timer\",\"inherited\":true");
}

static void a_stopped_trace_does_not_change_as_the_loop_goes_on(void **state) {
    loop_t *loop = *state;
    start(loop, 3);
    const loop_id timer = loop_after(loop, LOOP_SEC, do_nothing, NULL);
    assert_ok(loop_label(loop, timer, "lasting"));
    for (int i = 0; i < 5; i++) assert_int_equal(loop_run_once(loop, 0), 1);
    assert_ok(loop_trace_stop(loop));
    static char before[2048];
    snprintf(before, sizeof before, "%s", json_of(loop));
    assert_contains(before, "\"lasting\",\"args\":{\"kind\":\"timer\",\"due\":1000000.000,");

    assert_ok(loop_reschedule(loop, timer, 1));
    for (int i = 0; i < 100; i++)
        assert_ok(loop_label(loop, loop_after(loop, 2, do_nothing, NULL), "later"));
    assert_int_equal(loop_run(loop), 0);
    assert_string_equal(json_of(loop), before);
}

static void entries_that_are_still_queued_are_named_in_order(void **state) {
    loop_t *loop = *state;
    start(loop, 1000);
    loop_sender *sender = loop_sender_new(loop, false);
    assert_ok(LOOP_LABEL_FUNCTION(loop, stop_loop));
    assert_ok(loop_task(loop, stop_loop, NULL));
    assert_ok(loop_detach(loop, loop_spawn(loop, return_arg, NULL)));
    for (int i = 0; i < 600; i++) assert_ok(loop_task(loop, do_nothing, NULL));
    assert_ok(loop_task(loop, stop_loop, NULL));
    for (int i = 0; i < 2; i++) assert_ok(loop_post(sender, do_nothing, NULL));
    assert_int_equal(loop_run(loop), 1);

    const char *names = strstr(json_of(loop), "[[\"task\",");
    assert_non_null(names);
    names += strlen("[[\"task\",");
    for (int i = 0; i < 600; i++, names += 10) assert_memory_equal(names, "\"nothing\",", 10);
    assert_ptr_equal(strstr(names, "\"stop_loop\",\"nothing\",\"task\"],[]]"), names);
    loop_sender_free(sender);
}

static void burst(loop_t *loop) {
    for (int i = 0; i < 100; i++) {
        assert_ok(loop_task(loop, do_nothing, NULL));
        assert_ok(loop_after(loop, i, do_nothing, NULL));
        assert_ok(loop_detach(loop, loop_sleep(loop, i)));
    }
    assert_int_equal(loop_run(loop), 0);
}

static void recording_allocates_nothing(void **state) {
    loop_t *loop = *state;
    for (int i = 0; i < 5; i++) burst(loop);
    start(loop, 64);
    const size_t before = allocation_count();
    for (int i = 0; i < 5; i++) burst(loop);
    assert_int_equal(allocation_count(), before);
    assert_contains(callbacks_of(loop), "timer:nothing");
}

static void write_at_the_end(loop_t *loop, int64_t result, void *arg) {
    assert_int_equal(loop_trace_start(loop, NULL), -ECANCELED);
    assert_contains(json_of(loop), "\"name\":\"stop_loop\"");
    note("written");
}

static void it_can_be_written_while_loop_free_drops_tasks_and_posts(void **state) {
    loop_t *loop = *state;
    start(loop, 100);
    loop_sender *sender = loop_sender_new(loop, false);
    assert_ok(LOOP_LABEL_FUNCTION(loop, stop_loop));
    assert_ok(loop_task(loop, stop_loop, NULL));
    for (int i = 0; i < 300; i++) {
        assert_ok(loop_task(loop, never_called, NULL));
        assert_ok(loop_post(sender, never_called, NULL));
    }
    assert_ok(loop_then(loop, loop_sleep(loop, LOOP_SEC), write_at_the_end, NULL));
    assert_int_equal(loop_run(loop), 1);
    free_test_loop(state);
    assert_order("written");
    loop_sender_free(sender);
}

/* ---- Writing ---- */

static void *read_to_end(void *fd) {
    static size_t total;
    char buffer[1024];
    total = 0;
    for (ssize_t size = 1; size != 0; total += size > 0 ? (size_t)size : 0) {
        await_readable(*(int *)fd);
        size = read(*(int *)fd, buffer, sizeof buffer);
    }
    return &total;
}

static void a_full_non_blocking_descriptor_loses_nothing(void **state) {
    loop_t *loop = *state;
    start(loop, 200);
    burst(loop);
    const size_t size = strlen(json_of(loop));
    struct pair pipe = open_pipe();
    const size_t filling = fill_descriptor(pipe.writer);

    pthread_t reader;
    void *total = NULL;
    assert_int_equal(pthread_create(&reader, NULL, read_to_end, &pipe.reader), 0);
    const int result = loop_trace_write(loop, pipe.writer, LOOP_TRACE_JSON);
    close_now(pipe.writer);
    assert_int_equal(pthread_join(reader, &total), 0);
    assert_int_equal(result, 0);
    assert_int_equal(*(size_t *)total, filling + size);
}

static void a_failed_write_is_an_error_and_keeps_the_trace(void **state) {
    loop_t *loop = *state;
    start(loop, 100);
    assert_ok(loop_task(loop, do_nothing, NULL));
    assert_int_equal(loop_run(loop), 0);
    const struct pair pipe = open_pipe();
    close_now(pipe.reader);
    assert_int_equal(loop_trace_write(loop, pipe.writer, LOOP_TRACE_HTML), -EPIPE);
    assert_int_equal(loop_trace_write(loop, -1, LOOP_TRACE_JSON), -EBADF);
    assert_int_equal(loop_trace_save(loop, "/dev/null/trace.json"), -ENOTDIR);
    fail_allocation(1, FAIL_FOR_GOOD);
    assert_int_equal(loop_trace_write(loop, open_scratch(), LOOP_TRACE_JSON), -ENOMEM);
    assert_int_equal(loop_trace_stop(loop), -ENOMEM);
    allow_allocations();
    assert_string_equal(callbacks_of(loop), "task:nothing");
}

static void misuse_is_an_error_and_keeps_the_trace(void **state) {
    loop_t *loop = *state;
    assert_int_equal(loop_trace_stop(loop), -ENOENT);
    assert_int_equal(loop_trace_discard(loop), -ENOENT);
    assert_int_equal(loop_trace_save(loop, "/dev/null/trace.html"), -ENOENT);
    start(loop, 100);
    assert_ok(loop_task(loop, do_nothing, NULL));
    assert_int_equal(loop_run(loop), 0);

    assert_int_equal(loop_trace_start(NULL, NULL), -EINVAL);
    assert_int_equal(loop_trace_stop(NULL), -EINVAL);
    assert_int_equal(loop_trace_start(loop, &(loop_trace_options){.reserved[0] = loop}), -EINVAL);
    assert_int_equal(loop_trace_start(loop, &(loop_trace_options){.capacity = SIZE_MAX}), -ENOMEM);
    fail_allocation(1, FAIL_ONCE);
    assert_int_equal(loop_trace_start(loop, NULL), -ENOMEM);
    assert_int_equal(loop_trace_write(loop, STDOUT_FILENO, (loop_trace_format)2), -EINVAL);
    assert_int_equal(loop_trace_save(loop, NULL), -EINVAL);
    assert_int_equal(loop_trace_save(loop, "/dev/null/trace.txt"), -EINVAL);
    assert_int_equal(loop_trace_save(loop, "/dev/null/json"), -EINVAL);
    assert_string_equal(callbacks_of(loop), "task:nothing");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        VIRTUAL_TIME_TEST(the_library_goes_by_the_operation_and_the_program_by_its_own_names),
        VIRTUAL_TIME_TEST(a_stream_callback_goes_by_its_stream),
        VIRTUAL_TIME_TEST(it_starts_and_stops_from_a_callback),
        VIRTUAL_TIME_TEST(a_full_ring_drops_the_oldest_and_says_so),
        VIRTUAL_TIME_TEST(a_stopped_trace_does_not_change_as_the_loop_goes_on),
        VIRTUAL_TIME_TEST(entries_that_are_still_queued_are_named_in_order),
        VIRTUAL_TIME_TEST(recording_allocates_nothing),
        VIRTUAL_TIME_TEST(it_can_be_written_while_loop_free_drops_tasks_and_posts),
        VIRTUAL_TIME_TEST(a_full_non_blocking_descriptor_loses_nothing),
        VIRTUAL_TIME_TEST(a_failed_write_is_an_error_and_keeps_the_trace),
        VIRTUAL_TIME_TEST(misuse_is_an_error_and_keeps_the_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
