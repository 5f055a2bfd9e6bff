/* Set-up and tear-down, and the settings that tests take from the environment. */
#include "support.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>

static struct holdings before_test;

int set_up_loopless(void **state) {
    allow_allocations();
    take_order();
    before_test = current_holdings();
    *state = NULL;
    return 0;
}

int set_up_real_time(void **state) {
    set_up_loopless(state);
    *state = new_test_loop((loop_options){0});
    return 0;
}

int set_up_virtual_time(void **state) {
    set_up_loopless(state);
    *state = new_test_loop((loop_options){.virtual_time = true});
    return 0;
}

int tear_down(void **state) {
    free_test_loop(state);
    close_test_descriptors();
    assert_no_leak_since(before_test);
    return 0;
}

loop_options test_options(loop_options options) {
    if (!options.backend) options.backend = getenv("LOOP_TEST_BACKEND");
    if (!options.allocator) options.allocator = counting_allocator;
    return options;
}

loop_t *new_test_loop(loop_options options) {
    options = test_options(options);
    loop_t *loop = loop_new(&options);
    if (!loop) fail_msg("loop_new: %s", loop_strerror(-errno));
    return loop;
}

void free_test_loop(void **state) {
    assert_int_equal(loop_free(*state), 0);
    *state = NULL;
}

static const char *default_backend(void) {
    static const char *const by_preference[] = {"epoll", "kqueue"};
    for (size_t i = 0; i < COUNT_OF(by_preference); i++) {
        loop_t *loop = loop_new(&(loop_options){.backend = by_preference[i]});
        if (loop && loop_free(loop) == 0) return by_preference[i];
    }
    return "poll";
}

bool simulated_system_is(const char *name) {
    const char *chosen = getenv("LOOP_SIMULATED_SYSTEM");
    return strcmp(chosen ? chosen : "macos", name) == 0;
}

/* gVisor always claims to be this build of Linux. */
void skip_under_gvisor(void) {
    struct utsname system;
    if (uname(&system) >= 0 && strstr(system.version, "Sun Jan 10 15:06:54 PST 2016")) skip();
}

bool backend_is(const char *name) {
    const char *chosen = getenv("LOOP_TEST_BACKEND");
    return strcmp(name, chosen ? chosen : default_backend()) == 0;
}

struct holdings current_holdings(void) {
    return (struct holdings){.blocks = live_blocks(), .descriptors = count_open_descriptors()};
}

void assert_no_leak_since(struct holdings before) {
    struct holdings now = current_holdings();
    if (now.blocks != before.blocks || now.descriptors != before.descriptors)
        fail_msg("leaked %d blocks of memory and %d descriptors",
                 (int)now.blocks - (int)before.blocks, now.descriptors - before.descriptors);
}

int scaled(int count) {
    return number_from_environment("LOOP_TEST_SLOW", 0) ? (count + 19) / 20 : count;
}

uint64_t number_from_environment(const char *name, uint64_t fallback) {
    const char *text = getenv(name);
    if (!text || !*text) return fallback;
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    if (*end) fail_msg("%s must be a number, not \"%s\"", name, text);
    return number;
}

loop_ns monotonic_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * LOOP_SEC + now.tv_nsec;
}

void stall(loop_ns duration) {
    loop_ns end = monotonic_time() + duration;
    for (loop_ns left = duration; left > 0; left = end - monotonic_time()) {
        struct timespec pause = {.tv_sec = (time_t)(left / LOOP_SEC),
                                 .tv_nsec = (long)(left % LOOP_SEC)};
        nanosleep(&pause, NULL);
    }
}
