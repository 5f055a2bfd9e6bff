/* Temporary directories and files. */
#include "scratch.h"

#include <grp.h>

char scratch[64];

int enter_scratch(void **state) {
    (void)snprintf(scratch, sizeof scratch, "/tmp/loop-test-XXXXXX");
    if (!mkdtemp(scratch) || chdir(scratch) < 0) return -1;
    umask(022);
    set_up_real_time(state);
    reports = (struct reports){0};
    return loop_on_error(*state, log_report, &reports);
}

int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    return remove(path);
}

int leave_scratch(void **state) {
    if (chdir("/") < 0 || nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS) < 0) return -1;
    return tear_down_async(state);
}

void write_file(const char *path, int flags, const void *data, size_t size) {
    const int fd = (int)assert_ok(open(path, O_WRONLY | O_CREAT | flags, 0666));
    assert_int_equal(write(fd, data, size), size);
    assert_ok(close(fd));
}

void put_file(const char *path, const char *text) {
    write_file(path, O_TRUNC, text, strlen(text));
}

void assert_holds(const char *path, const char *text) {
    char held[64] = "";
    const int fd = (int)assert_ok(open(path, O_RDONLY));
    assert_ok(read(fd, held, sizeof held - 1));
    assert_ok(close(fd));
    assert_string_equal(held, text);
}

char *put_pattern(const char *path, size_t size) {
    uint64_t *words = malloc(size + sizeof *words);
    assert_non_null(words);
    struct rng rng = {size};
    for (size_t i = 0; i * sizeof *words < size; i++) words[i] = rng_next(&rng);
    write_file(path, O_TRUNC, words, size);
    return (char *)words;
}

unsigned permissions_of(const char *path) {
    struct stat status;
    assert_ok(stat(path, &status));
    return status.st_mode & 07777U;
}

void become_user(unsigned id) {
    assert_ok(setgroups(0, NULL));
    assert_ok(setegid(id));
    assert_ok(seteuid(id));
}
