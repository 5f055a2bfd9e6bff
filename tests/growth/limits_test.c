/* Each stated limit refuses an endless or absurd demand, within a bounded number of steps and under
 * a cap on memory. */
#include "support/metered_loop.h"

#include <loop/inspect.h>
#include <loop/pool.h>
#include <loop/process.h>
#include <loop/udp.h>

enum { KB = 1 << 10, MB = 1 << 20 };

static char piece[64 * KB];

static void output_to_a_peer_that_never_reads_stops_at_16_mb(void **state) {
    loop_t *loop = use_metered_loop(state, 64 * MB);
    const loop_id stream = loop_stream_adopt(loop, dup(open_socket_pair().writer));
    int writes = 0, result = 0;
    for (; result == 0; writes++) {
        result = loop_write(loop, stream, piece, sizeof piece);
        run_ready(loop);
    }
    assert_int_equal(result, -ENOBUFS);
    assert_between(writes, 256, 300);
    assert_settles_with(loop, loop_close_wait(loop, stream), -ENOBUFS);
}

static loop_id endless_input(loop_t *loop) {
    return assert_ok(loop_stream_adopt(loop, open("/dev/zero", O_RDONLY)));
}

static size_t hoard(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                    void *last_status) {
    *(int *)last_status = status;
    return 0;
}

static void a_message_without_end_stops_at_1_mb_or_the_buffer(void **state) {
    loop_t *loop = use_metered_loop(state, 8 * MB);
    int status = 0;
    assert_ok(loop_read_start(loop, endless_input(loop), hoard, &status));
    run_to_end(loop);
    assert_int_equal(status, -EMSGSIZE);
    assert_settles_with(loop, loop_read_line(loop, endless_input(loop), piece, sizeof piece),
                        -EMSGSIZE);
}

static void descriptors_for_a_peer_that_never_reads_stop_at_256(void **state) {
    loop_t *loop = use_metered_loop(state, MB);
    const struct pair pair = open_socket_pair();
    fill_descriptor(pair.writer);
    const loop_id stream = loop_stream_borrow(loop, pair.writer);
    const int fd = open_pipe().reader;
    int taken = 0;
    while (taken < 1000 && loop_write_fd(loop, stream, "x", 1, fd) == 0) taken++;
    assert_int_equal(taken, 256);
    assert_ok(loop_cancel(loop, stream));
}

static void endless_and_vast_files_stop_at_the_limit(void **state) {
    loop_t *loop = use_metered_loop(state, MB);
    char *data = NULL;
    assert_settles_with(loop, loop_path_read(loop, "/dev/zero", &data, MB), -EFBIG);
    assert_ok(ftruncate(close_later(creat("sparse", 0600)), (off_t)1 << 36));
    assert_settles_with(loop, loop_path_read(loop, "sparse", &data, 1 << 30), -EFBIG);
}

static void a_command_with_endless_output_stops_at_its_buffer(void **state) {
    loop_t *loop = use_metered_loop(state, MB);
    loop_process_io io = {.output = {.data = piece, .capacity = sizeof piece}};
    const loop_process_options options = {.errors.kind = LOOP_STDIO_NULL};
    assert_settles_with(loop, loop_process_run(loop, (const char *[]){"yes", NULL}, &options, &io),
                        -EMSGSIZE);
}

static void a_trace_keeps_to_its_capacity(void **state) {
    loop_t *loop = use_metered_loop(state, MB);
    assert_ok(loop_trace_start(loop, &(loop_trace_options){.capacity = 100}));
    for (int i = scaled(20000); i > 0; i--) {
        assert_ok(loop_label(loop, loop_after(loop, 1, do_nothing, NULL), "a label"));
        run_to_end(loop);
    }
}

static void absurd_sizes_are_refused_at_once(void **state) {
    loop_t *loop = use_metered_loop(state, MB);
    assert_int_equal(loop_channel_new(loop, SIZE_MAX / 2, 4), -ENOMEM);
    assert_int_equal(loop_channel_new(loop, 2, SIZE_MAX - 8), -ENOMEM);
    assert_int_equal(loop_trace_start(loop, &(loop_trace_options){.capacity = SIZE_MAX}), -ENOMEM);
    assert_int_equal(loop_set_stack_size(loop, SIZE_MAX), -EINVAL);
    assert_int_equal(loop_set_pool_size(loop, LOOP_LANE_JOBS, 1025), -EINVAL);
    assert_int_equal(loop_watch(loop, INT32_MAX, LOOP_READ, never_ready, NULL), -EBADF);
    const loop_id socket = assert_ok(loop_udp_bind(loop, "127.0.0.1:0", NULL));
    loop_address own;
    assert_ok(loop_local_address(loop, socket, piece, sizeof piece));
    assert_ok(loop_address_parse(&own, piece));
    assert_int_equal(loop_udp_send(loop, socket, piece, SIZE_MAX, &own), -EMSGSIZE);
    assert_at_most(peak_bytes, 256 * KB); /* mostly the timer wheels for virtual and real time */
}

/* What was accepted before the refusal still runs. */
static void what_has_no_limit_of_its_own_stops_at_the_cap(void **state) {
    for (int kind = 0; kind < 4; kind++) {
        loop_t *loop = use_metered_loop(state, MB);
        loop_sender *sender = loop_sender_new(loop, false);
        int accepted = -1, runs = 0;
        int64_t result = 0;
        for (; result >= 0; accepted++) {
            result = kind == 0   ? loop_task(loop, count_call, &runs)
                     : kind == 1 ? loop_microtask(loop, count_call, &runs)
                     : kind == 2 ? loop_post(sender, count_call, &runs)
                                 : loop_after(loop, LOOP_SEC, count_call, &runs);
        }
        loop_sender_free(sender);
        run_to_end(loop);
        assert_int_equal(result, -ENOMEM);
        assert_int_equal(runs, assert_at_least(accepted, 1000));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(output_to_a_peer_that_never_reads_stops_at_16_mb),
        SCRATCH_TEST(a_message_without_end_stops_at_1_mb_or_the_buffer),
        SCRATCH_TEST(descriptors_for_a_peer_that_never_reads_stop_at_256),
        SCRATCH_TEST(endless_and_vast_files_stop_at_the_limit),
        SCRATCH_TEST(a_command_with_endless_output_stops_at_its_buffer),
        SCRATCH_TEST(a_trace_keeps_to_its_capacity),
        SCRATCH_TEST(absurd_sizes_are_refused_at_once),
        SCRATCH_TEST(what_has_no_limit_of_its_own_stops_at_the_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
