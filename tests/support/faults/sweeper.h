/* Runs a scenario once for each way in which its calls can fail, and judges each run.
 *
 * A scenario is a coroutine that passes every result to `ok`, and otherwise ignores errors. The
 * first error interrupts it, so the rest of it runs on failed ids and cancelled futures. */
#ifndef TEST_SWEEPER_H
#define TEST_SWEEPER_H

#include "support/faults/shims.h"
#include "support/scratch.h"

#include <limits.h>
#include <signal.h>

enum {
    PATIENCE_SECONDS = 30,
    MOST_TURNS = 2000,
    MOST_ROOM = 40,
    BURST = 3,
    SAMPLE = 23,
    DESCRIPTORS_USED = 48
};

struct scenario {
    loop_coroutine_fn *run;
    void (*prepare)(void); /* before each run, in an empty directory; it may be NULL */
    bool old_kernel;
};

struct verdict {
    int64_t error; /* the first */
    int error_line, wrong_line, turns;
};
extern struct verdict verdict;

/* ---- For scenarios ---- */

#define ok(result) note_result((result), __LINE__)
#define AWAIT(future) ok(loop_await(loop, future))

int64_t note_result(int64_t result, int line);

/* Until an error has been given, every result must be right. */
#define expect(condition) note_truth((condition), __LINE__)

void note_truth(bool holds, int line);

/* ---- One run ---- */

void *sheltered_allocator(void *context, void *block, size_t size);

/* ---- Every run ---- */

void sweep(void **state);

int begin_sweeps(void **state);

int end_sweeps(void **state);

#define SWEEP(scenario_fn, ...)                               \
    {                                                         \
#scenario_fn, sweep, NULL, NULL, &(struct scenario) { \
            .run = scenario_fn, __VA_ARGS__                   \
        }                                                     \
    }

#endif
