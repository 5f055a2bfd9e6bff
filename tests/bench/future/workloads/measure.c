/* What the contenders in C and C++ share. */
#include "measure.h"

size_t done;

void measure(void (*round)(size_t size), size_t size, size_t operations) {
    while (bench_round()) {
        done = 0;
        bench_start();
        round(size);
        bench_stop(operations);
        BENCH_CHECK(done == operations);
    }
}
