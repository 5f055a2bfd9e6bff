/* What libloop's two contenders share. */
#include "setup.h"

loop_t *the_loop;

loop_id in, out;

__attribute__((constructor)) static void open_loop(void) {
    the_loop = loop_new(NULL);
    BENCH_CHECK(the_loop);
}

void adopt_ends(const struct transfer *transfer) {
    if (transfer->in >= 0) in = loop_stream_adopt(the_loop, transfer->in);
    if (transfer->out >= 0) out = loop_stream_adopt(the_loop, transfer->out);
}

void close_ends(const struct transfer *transfer) {
    if (transfer->in >= 0) BENCH_CHECK(loop_close(the_loop, in) == 0);
    if (transfer->out >= 0) BENCH_CHECK(loop_close(the_loop, out) == 0);
    BENCH_CHECK(loop_run(the_loop) == 0);
}

loop_future (*read_next)(const struct transfer *transfer);

static loop_future next_line(const struct transfer *transfer) {
    return loop_read_until(the_loop, in, "\r\n", transfer->buffer, transfer->size + READ_SIZE);
}

static loop_future next_record(const struct transfer *transfer) {
    return loop_read_exact(the_loop, in, transfer->buffer, transfer->size);
}

BENCH_WORKLOAD(read_until) {
    read_next = next_line;
    measure_reading(read_each, size);
}

BENCH_WORKLOAD(read_exact) {
    read_next = next_record;
    measure_reading(read_each, size);
}
