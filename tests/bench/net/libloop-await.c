/* Reading and writing on libloop, by coroutine. */
#include "libloop/setup.h"
#include "workloads/receive.h"

#include <loop/coroutine.h>

static void run_coroutine(loop_coroutine_fn *fn, struct transfer *transfer) {
    adopt_ends(transfer);
    BENCH_CHECK(loop_detach(the_loop, loop_spawn(the_loop, fn, transfer)) == 0);
    BENCH_CHECK(loop_run(the_loop) == 0);
    close_ends(transfer);
}

static int64_t read_to_end(loop_t *loop, void *arg) {
    struct transfer *transfer = arg;
    int64_t size = 0;
    while ((size = loop_await(loop, read_next(transfer))) > 0) {
        transfer_receive(transfer, transfer->buffer, (size_t)size);
    }
    return size;
}

void read_each(struct transfer *transfer) {
    run_coroutine(read_to_end, transfer);
}

static loop_future all_input(const struct transfer *transfer) {
    return loop_read_all(the_loop, in, transfer->buffer, transfer->size + READ_SIZE);
}

BENCH_WORKLOAD(read_all) {
    read_next = all_input;
    measure_reading_one(read_each, size);
}

static int64_t write_and_drain(loop_t *loop, void *arg) {
    const struct transfer *transfer = arg;
    int64_t result = 0;
    for (size_t i = 0; i < transfer->count && result == 0; i++) {
        loop_write(loop, out, transfer->message, transfer->size);
        result = loop_await(loop, loop_drain(loop, out));
    }
    return result;
}

static void produce(struct transfer *transfer) {
    run_coroutine(write_and_drain, transfer);
}

BENCH_WORKLOAD(drain) {
    measure_writing(produce, size);
}

static int64_t print_and_drain(loop_t *loop, void *arg) {
    const struct transfer *transfer = arg;
    int64_t result = 0;
    for (size_t i = 0; i < transfer->count && result == 0; i++) {
        loop_printf(loop, out, "%.*s\r\n", (int)transfer->size - 2, transfer->message);
        result = loop_await(loop, loop_drain(loop, out));
    }
    return result;
}

static void print(struct transfer *transfer) {
    run_coroutine(print_and_drain, transfer);
}

BENCH_WORKLOAD(print) {
    measure_writing(print, size);
}
