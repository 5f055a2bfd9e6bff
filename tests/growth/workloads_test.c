/* Each feature at its usual size and at ten and a hundred times that, in unkind shapes. This judges
 * memory, and `instructions` runs it under callgrind to judge work. */
#include "support/jobs.h"
#include "support/metered_loop.h"

#include <loop/inspect.h>
#include <loop/path_watch.h>
#include <loop/pool.h>
#include <loop/process.h>
#include <loop/udp.h>
#include <signal.h>
#include <sys/resource.h>

enum { LARGEST = 20000 };

static loop_id ids[LARGEST];
static loop_future futures[LARGEST];
static char text[64 * LARGEST];

/* Each workload does `size` things, and counts them here. */
static int done;

static const char *name_for(int number) {
    static char name[16];
    (void)snprintf(name, sizeof name, "n%d", number);
    return name;
}

static void cancel_in_reverse(loop_t *loop, int size) {
    for (int i = size - 1; i >= 0; i--) done += loop_cancel(loop, ids[i]) == 0;
}

static void count_successes(loop_t *loop, int size) {
    done = (int)result_of(loop, loop_all_settled(loop, futures, (size_t)size, NULL));
}

/* ---- The core ---- */

static void tasks_and_posts(loop_t *loop, int size) {
    loop_sender *sender = loop_sender_new(loop, false);
    for (int i = 0; i < size; i++) {
        assert_ok(i % 2 ? loop_task(loop, count_call, &done)
                        : loop_post(sender, count_call, &done));
        assert_ok(loop_microtask(loop, do_nothing, NULL));
    }
    loop_sender_free(sender);
}

static void timers_on_one_deadline(loop_t *loop, int size) {
    for (int i = 0; i < size; i++) assert_ok(loop_at(loop, LOOP_SEC, count_call, &done));
}

static void timers_armed_latest_first(loop_t *loop, int size) {
    for (int i = size; i > 0; i--) assert_ok(loop_at(loop, i, count_call, &done));
}

static void due_timers_cancelled_in_reverse(loop_t *loop, int size) {
    assert_ok(loop_at(loop, 1, stop_loop, NULL));
    for (int i = 0; i < size; i++) ids[i] = loop_at(loop, 1, never_called, NULL);
    assert_int_equal(loop_run(loop), 1);
    cancel_in_reverse(loop, size);
}

static void timers_rescheduled_among_many(loop_t *loop, int size) {
    for (int i = 0; i < size; i++) ids[i] = loop_after(loop, 60 * LOOP_SEC, count_call, &done);
    for (int i = 0; i < size; i++) {
        assert_ok(loop_reschedule(loop, ids[i], 60 * LOOP_SEC + i));
        assert_ok(loop_run_once(loop, LOOP_MS));
    }
}

static void count_and_stop(loop_t *loop, void *arg) {
    done++;
    loop_stop(loop);
}

static void a_stop_after_every_callback(loop_t *loop, int size) {
    for (int i = 0; i < size; i++) {
        assert_ok(i % 3 == 0   ? loop_task(loop, count_and_stop, NULL)
                  : i % 3 == 1 ? loop_frame(loop, count_and_stop, NULL)
                               : loop_at(loop, 0, count_and_stop, NULL));
    }
    while (assert_ok(loop_run(loop)) > 0) continue;
}

static void count_ready_once(loop_t *loop, int fd, unsigned events, void *arg) {
    done += loop_cancel(loop, loop_self(loop)) == 0;
}

static void watchers_on_one_descriptor(loop_t *loop, int size) {
    const int fd = open_readable_pipe().reader;
    for (int i = 0; i < size; i++)
        assert_ok(loop_watch(loop, fd, LOOP_READ, count_ready_once, NULL));
}

static void watchers_cancelled_in_reverse(loop_t *loop, int size) {
    const int fd = open_pipe().reader;
    for (int i = 0; i < size; i++) {
        ids[i] = loop_watch(loop, close_later(dup(fd)), LOOP_READ, never_ready, NULL);
    }
    cancel_in_reverse(loop, size);
}

static void ignore_signal(loop_t *loop, int signo, void *arg) {}

static void signal_watchers_and_hooks_cancelled_in_reverse(loop_t *loop, int size) {
    for (int i = 0; i < size; i++) {
        ids[i] = i % 2 ? loop_signal(loop, SIGUSR1, ignore_signal, NULL)
                       : loop_before_wait(loop, do_nothing, NULL);
    }
    assert_ok(raise(SIGUSR1));
    assert_ok(loop_run_once(loop, 0));
    cancel_in_reverse(loop, size);
}

/* ---- Futures, coroutines and the pool ---- */

static void a_deep_nest_of_futures_interrupted(loop_t *loop, int size) {
    loop_future future = pending(loop);
    for (; done < size; done++) future = wrap(loop, future, (size_t)done % WRAPPINGS);
    assert_settles_with(loop, interrupted(loop, future), -ECANCELED);
}

static void a_wide_race(loop_t *loop, int size) {
    for (; done < size; done++) futures[done] = loop_sleep(loop, size - done);
    assert_settles_with(loop, loop_race(loop, futures, (size_t)size, NULL), 0);
}

static void shares_of_one_future(loop_t *loop, int size) {
    futures[0] = loop_sleep(loop, 1);
    for (int i = 1; i < size; i++) futures[i] = loop_share(loop, futures[i - 1]);
    count_successes(loop, size);
}

static int64_t await_the_one_before(loop_t *loop, void *future) {
    done++;
    return await_target(loop, future);
}

static void coroutines_that_each_await_the_last(loop_t *loop, int size) {
    futures[0] = loop_sleep(loop, 1);
    for (int i = 0; i < size; i++)
        futures[i + 1] = loop_spawn(loop, await_the_one_before, &futures[i]);
    assert_settles_with(loop, futures[size], 0);
}

static void coroutines_with_stacks_of_two_sizes(loop_t *loop, int size) {
    const loop_id group = loop_group_new(loop);
    for (; done < size; done++) {
        assert_ok(loop_set_stack_size(loop, done % 2 ? 64 << 10 : 128 << 10));
        assert_ok(loop_group_spawn(loop, group, sleep_seconds, as_arg(size - done)));
    }
    assert_settles_with(loop, loop_group_join(loop, group), 0);
}

static void senders_waiting_on_one_channel(loop_t *loop, int size) {
    const loop_id channel = loop_channel_new(loop, (size_t)size / 2, 1);
    for (int i = 0; i < size; i++)
        assert_ok(loop_detach(loop, loop_channel_send(loop, channel, "x")));
    for (int i = 0; i < size; i++) futures[i] = loop_channel_receive(loop, channel, text);
    count_successes(loop, size);
}

static void waiters_for_a_lock_interrupted_in_reverse(loop_t *loop, int size) {
    const loop_id lock = loop_semaphore_new(loop, 0);
    for (int i = 0; i < size; i++) futures[i] = loop_semaphore_acquire(loop, lock);
    for (int i = size - 1; i >= 0; i--) done += loop_interrupt(loop, futures[i]) == 0;
}

static void jobs_interrupted_in_reverse(loop_t *loop, int size) {
    for (int i = 0; i < size; i++) futures[i] = loop_job(loop, give_arg, NULL);
    for (int i = size - 1; i >= 0; i--) done += loop_interrupt(loop, futures[i]) == 0;
}

/* ---- Streams and sockets ---- */

static void small_writes_read_as_lines(loop_t *loop, int size) {
    loop_id ends[2];
    assert_ok(loop_socket_pair(loop, ends));
    for (int i = 0; i < size; i++) assert_ok(loop_printf(loop, ends[0], "%63d\n", i));
    for (int i = 0; i < size; i++) {
        done += result_of(loop, loop_read_line(loop, ends[1], text, sizeof text)) == 64;
    }
}

static void one_line_that_trickles_in(loop_t *loop, int size) {
    const struct pair pair = open_pipe();
    struct outcome outcome;
    const loop_id stream = loop_stream_borrow(loop, pair.reader);
    observe(loop, loop_read_until(loop, stream, "xxy", text, sizeof text), &outcome);
    for (; done < size; done++) {
        assert_int_equal(write(pair.writer, "xxxxxxxxxxxxxxxxy", 16 + (done == size - 1)),
                         16 + (done == size - 1));
        run_ready(loop);
    }
    assert_outcome(outcome, 16 * size + 1);
}

static size_t consume_one(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                          void *arg) {
    done += size > 0;
    assert_ok(size > 0 ? loop_read_pause(loop, stream) : 0);
    return size > 0;
}

static void input_consumed_a_byte_at_a_time(loop_t *loop, int size) {
    loop_id ends[2];
    assert_ok(loop_pipe(loop, ends));
    assert_ok(loop_write(loop, ends[1], text, (size_t)size));
    assert_ok(loop_read_start(loop, ends[0], consume_one, NULL));
    while (done < size) {
        assert_ok(loop_read_resume(loop, ends[0]));
        assert_ok(loop_run_once(loop, 0));
    }
}

static void a_flush_after_every_write(loop_t *loop, int size) {
    const struct pair pair = open_pipe();
    const loop_id stream = loop_stream_borrow(loop, pair.writer);
    fill_descriptor(pair.writer);
    for (int i = 0; i < size; i++) {
        assert_ok(loop_write(loop, stream, text, 256));
        futures[i] = loop_flush(loop, stream);
    }
    while (loop_unsent(loop, stream) > 0) {
        drain_descriptor(pair.reader);
        run_ready(loop);
    }
    count_successes(loop, size);
}

static void connections_closed_in_reverse(loop_t *loop, int size) {
    const loop_id listener = loop_listen(loop, "unix:socket", NULL);
    for (int i = 0; i < size; i++) futures[i] = loop_accept(loop, listener);
    for (int i = 0; i < size; i++) ids[i] = result_of(loop, loop_connect(loop, "unix:socket"));
    for (int i = size - 1; i >= 0; i--) {
        assert_ok(loop_close(loop, result_of(loop, futures[i])));
        done += loop_close(loop, ids[i]) == 0;
    }
}

static void receivers_waiting_on_one_udp_socket(loop_t *loop, int size) {
    const loop_id socket = loop_udp_bind(loop, "127.0.0.1:0", NULL);
    loop_address own;
    assert_ok(loop_local_address(loop, socket, text, sizeof text));
    assert_ok(loop_address_parse(&own, text));
    for (int i = 0; i < size; i++) futures[i] = loop_udp_receive(loop, socket, text, 1, NULL);
    for (int i = 0; i < size; i++) {
        assert_ok(loop_udp_send(loop, socket, "x", 1, &own));
        done += result_of(loop, futures[i]) == 1;
    }
}

/* ---- Files, processes and inspection ---- */

static void make_files(int size) {
    for (int i = 0; i < size; i++) put_file(name_for(i), "x");
}

static void a_long_listing(loop_t *loop, int size) {
    assert_ok(mkdir(name_for(-size), 0700));
    assert_ok(chdir(name_for(-size)));
    make_files(size);
    loop_path_entry *entries = NULL;
    done = (int)result_of(loop, loop_path_list(loop, ".", &entries));
    free(entries);
    assert_ok(chdir(".."));
}

static void note_removal(loop_t *loop, int change, const char *name, void *arg) {
    if (change == LOOP_PATH_REMOVED) done += loop_cancel(loop, loop_self(loop)) == 0;
}

static void watches_in_one_directory(loop_t *loop, int size) {
#ifndef LOOP_HAVE_EPOLL
    skip(); /* with kqueue, each change stirs every watch in the directory */
#endif
    make_files(size);
    for (int i = 0; i < size; i++)
        assert_ok(loop_path_watch(loop, name_for(i), note_removal, NULL));
    for (int i = size - 1; i >= 0; i--) assert_ok(unlink(name_for(i)));
}

static void a_child_with_many_variables(loop_t *loop, int size) {
    static const char *variables[LARGEST];
    for (char *next = text; done < size; next += 16) {
        (void)snprintf(next, 16, "N%d=x", done);
        variables[done++] = next;
    }
    variables[size] = NULL;
    const loop_process_options options = {.environment = variables, .variables = variables};
    assert_settles_with(loop,
                        loop_process_run(loop, (const char *[]){"true", NULL}, &options, NULL), 0);
}

static void labelled_objects_dumped_and_traced(loop_t *loop, int size) {
    const int null = close_later(open("/dev/null", O_WRONLY));
    assert_ok(loop_metrics_start(loop));
    assert_ok(loop_trace_start(loop, &(loop_trace_options){.capacity = 8 * (size_t)size}));
    for (int i = 0; i < size; i++) {
        assert_ok(loop_label(loop, loop_after(loop, i, count_call, &done), name_for(i)));
    }
    assert_int_equal(loop_dump(loop, null), size);
    run_to_end(loop);
    assert_ok(loop_trace_write(loop, null, LOOP_TRACE_JSON));
}

static void a_long_chain_of_futures_dumped(loop_t *loop, int size) {
    loop_future future = loop_sleep(loop, 1);
    for (; done < size; done++) future = wrap(loop, future, (size_t)done % WRAPPINGS);
    assert_ok(loop_dump(loop, close_later(open("/dev/null", O_WRONLY))));
    assert_ok(result_of(loop, future));
}

/* ---- Measuring ---- */

struct workload {
    const char *name;
    void (*run)(loop_t *loop, int size);
    int usual_size;
};

static const struct workload *next_workload;

/* `instructions` has callgrind count each call of this function. */
static void measured_run(void **state, const struct workload *workload, int size) {
    loop_t *loop = use_metered_loop(state, SIZE_MAX);
    done = 0;
    workload->run(loop, size);
    run_to_end(loop);
    assert_int_equal(done, size);
    free_test_loop(state);
}

/* An array that doubles may be half empty, so ten times the job may take twenty times the bytes. */
static void memory_grows_no_faster_than_the_job(void **state) {
    const struct workload *workload = next_workload++;
    size_t peak_before = SIZE_MAX / 20;
    for (int size = workload->usual_size; size <= scaled(100) * workload->usual_size * 2;
         size *= 10) {
        measured_run(state, workload, size);
        close_test_descriptors();
        print_message("measured %s %d %zu\n", workload->name, size, (size_t)peak_bytes);
        assert_true(peak_bytes <= 20 * peak_before);
        peak_before = peak_bytes;
    }
}

#define WORKLOAD(run, usual_size) \
    { #run, run, usual_size }

int main(void) {
    static const struct workload workloads[] = {
        WORKLOAD(tasks_and_posts, 100),
        WORKLOAD(timers_on_one_deadline, 100),
        WORKLOAD(timers_armed_latest_first, 100),
        WORKLOAD(due_timers_cancelled_in_reverse, 100),
        WORKLOAD(timers_rescheduled_among_many, 100),
        WORKLOAD(a_stop_after_every_callback, 100),
        WORKLOAD(watchers_on_one_descriptor, 100),
        WORKLOAD(watchers_cancelled_in_reverse, 9),
        WORKLOAD(signal_watchers_and_hooks_cancelled_in_reverse, 100),
        WORKLOAD(a_deep_nest_of_futures_interrupted, 100),
        WORKLOAD(a_wide_race, 100),
        WORKLOAD(shares_of_one_future, 100),
        WORKLOAD(coroutines_that_each_await_the_last, 20),
        WORKLOAD(coroutines_with_stacks_of_two_sizes, 20),
        WORKLOAD(senders_waiting_on_one_channel, 100),
        WORKLOAD(waiters_for_a_lock_interrupted_in_reverse, 100),
        WORKLOAD(jobs_interrupted_in_reverse, 100),
        WORKLOAD(small_writes_read_as_lines, 100),
        WORKLOAD(one_line_that_trickles_in, 50),
        WORKLOAD(input_consumed_a_byte_at_a_time, 100),
        WORKLOAD(a_flush_after_every_write, 100),
        WORKLOAD(connections_closed_in_reverse, 4),
        WORKLOAD(receivers_waiting_on_one_udp_socket, 50),
        WORKLOAD(a_long_listing, 10),
        WORKLOAD(watches_in_one_directory, 10),
        WORKLOAD(a_child_with_many_variables, 20),
        WORKLOAD(labelled_objects_dumped_and_traced, 20),
        WORKLOAD(a_long_chain_of_futures_dumped, 20),
    };
    struct CMUnitTest tests[COUNT_OF(workloads)];
    for (size_t i = 0; i < COUNT_OF(workloads); i++) {
        tests[i] = (struct CMUnitTest)SCRATCH_TEST(memory_grows_no_faster_than_the_job);
        tests[i].name = workloads[i].name;
    }
    next_workload = workloads;

    struct rlimit limit; /* macOS starts at 256 */
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < 1024) {
        limit.rlim_cur = 1024;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
