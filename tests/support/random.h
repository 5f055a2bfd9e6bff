/* Random numbers that replay: the same seed produces the same sequence on every platform. */
#ifndef TEST_RANDOM_H
#define TEST_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

/* Any state is a valid seed. */
struct rng {
    uint64_t state;
};

/* Seeds a generator from LOOP_TEST_SEED, or with 1, and prints the seed. */
struct rng rng_for_test(void);

uint64_t rng_next(struct rng *rng);
uint64_t rng_below(struct rng *rng, uint64_t bound);
bool rng_one_in(struct rng *rng, uint64_t odds);

#endif
