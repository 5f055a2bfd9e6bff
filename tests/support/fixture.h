/* Creates a loop for each test on LOOP_TEST_BACKEND, and fails the test if it leaks memory or
 * descriptors. */
#ifndef TEST_FIXTURE_H
#define TEST_FIXTURE_H

#include <loop.h>

/* Entries for a list of tests. The test finds its loop in *state. */
#define REAL_TIME_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_real_time, tear_down)
#define VIRTUAL_TIME_TEST(test) \
    cmocka_unit_test_setup_teardown(test, set_up_virtual_time, tear_down)

/* For a test that makes its own loops. One that it leaves in *state is freed for it. */
#define LOOPLESS_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_loopless, tear_down)

int set_up_real_time(void **state);
int set_up_virtual_time(void **state);
int set_up_loopless(void **state);
int tear_down(void **state);

/* Adds the counting allocator and the backend under test to the options. */
loop_options test_options(loop_options options);

/* Makes a loop with test_options(options), or fails the test. */
loop_t *new_test_loop(loop_options options);

/* Frees the loop in *state before the test ends. */
void free_test_loop(void **state);

bool backend_is(const char *name);

/* Whether the kqueue simulation, if this build has it, follows that system. */
bool simulated_system_is(const char *name);

/* Skips a test of something that gVisor cannot do. docs/platforms.md lists those things. */
void skip_under_gvisor(void);

/* What the process holds, to be compared later. */
struct holdings {
    size_t blocks;
    int descriptors;
};
struct holdings current_holdings(void);
void assert_no_leak_since(struct holdings before);

/* The count, or a twentieth of it under LOOP_TEST_SLOW. It is at least 1. */
int scaled(int count);

uint64_t number_from_environment(const char *name, uint64_t fallback);

/* CLOCK_MONOTONIC, read without the library. */
loop_ns monotonic_time(void);

/* Blocks the thread for at least this long, as a slow callback would. */
void stall(loop_ns duration);

#endif
