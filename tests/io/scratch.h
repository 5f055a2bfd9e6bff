/* Runs a test in an empty directory of its own, and makes and checks files there. */
#ifndef TEST_SCRATCH_H
#define TEST_SCRATCH_H

#include "async/futures.h"

#include <fcntl.h>
#include <ftw.h>
#include <loop/file.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

static char scratch[64];

static inline int enter_scratch(void **state) {
    (void)snprintf(scratch, sizeof scratch, "/tmp/loop-test-XXXXXX");
    if (!mkdtemp(scratch) || chdir(scratch) < 0) return -1;
    umask(022);
    set_up_real_time(state);
    reports = (struct reports){0};
    return loop_on_error(*state, log_report, &reports);
}

static inline int remove_entry(const char *path, const struct stat *status, int type,
                               struct FTW *place) {
    return remove(path);
}

static inline int leave_scratch(void **state) {
    if (chdir("/") < 0 || nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS) < 0) return -1;
    return tear_down_async(state);
}

static inline void write_file(const char *path, int flags, const void *data, size_t size) {
    const int fd = (int)assert_ok(open(path, O_WRONLY | O_CREAT | flags, 0666));
    assert_int_equal(write(fd, data, size), size);
    assert_ok(close(fd));
}

static inline void put_file(const char *path, const char *text) {
    write_file(path, O_TRUNC, text, strlen(text));
}

static inline void assert_holds(const char *path, const char *text) {
    char held[64] = "";
    const int fd = (int)assert_ok(open(path, O_RDONLY));
    assert_ok(read(fd, held, sizeof held - 1));
    assert_ok(close(fd));
    assert_string_equal(held, text);
}

/* Gives bytes that differ from place to place, for the caller to free. */
static inline char *put_pattern(const char *path, size_t size) {
    uint64_t *words = malloc(size + sizeof *words);
    assert_non_null(words);
    struct rng rng = {size};
    for (size_t i = 0; i * sizeof *words < size; i++) words[i] = rng_next(&rng);
    write_file(path, O_TRUNC, words, size);
    return (char *)words;
}

static inline int64_t result_of(loop_t *loop, loop_future future) {
    struct outcome outcome = {0};
    const int taken = loop_then(loop, future, record, &outcome);
    if (taken < 0) return taken;
    while (!outcome.calls) assert_ok(loop_run_once(loop, LOOP_FOREVER));
    return outcome.result;
}

#endif
