/* The workload on making and freeing a loop. */
#include "lifetime.h"

BENCH_WORKLOAD(create_free) {
    while (bench_round()) {
        bench_start();
        for (size_t i = 0; i < size; i++) {
            open_loop();
            close_loop();
        }
        bench_stop(size);
    }
}
