/* How many connections or datagrams a socket takes in one turn.
 *
 * A system call that finds nothing costs more than a turn does. So a socket takes as many in a turn
 * as were there the last time that it ran dry, and only now and then tries for more. */
#ifndef LOOP_PACE_H
#define LOOP_PACE_H

#include <stdint.h>

struct loop__pace {
    uint8_t batch, left;
    uint8_t turns_to_growth;
};

/* Starts a turn in which the socket is readable. */
static inline void loop__pace_ready(struct loop__pace *pace) {
    enum { LARGEST_BATCH = 64 };
    if (pace->turns_to_growth > 0) {
        pace->turns_to_growth--;
    } else if (pace->left == 0) {
        pace->batch = (uint8_t)(pace->batch < LARGEST_BATCH / 2 ? pace->batch * 2 : LARGEST_BATCH);
    }
    pace->left = pace->batch;
}

static inline void loop__pace_ran_dry(struct loop__pace *pace) {
    enum { TURNS = 7 };
    const int taken = pace->batch - pace->left;
    *pace = (struct loop__pace){.batch = (uint8_t)(taken ? taken : 1), .turns_to_growth = TURNS};
}

#endif
