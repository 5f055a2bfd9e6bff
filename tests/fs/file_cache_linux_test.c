/* Reads that the system's cache can serve, whole or in part. The cache is a mock. */
/* wrap: syscall */
#include "support/scratch.h"

#include <loop/stream.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum { SIZE = 10000 };

/* The file's first `cached` bytes are, and a read beyond them fails with `miss`, or returns 0. */
static long cached;
static int miss, attempts;

long __real_syscall(long number, long a, long b, long c, long d, long e, long f);

long __wrap_syscall(long number, long a, long b, long c, long offset, long e, long f) {
    if (number != SYS_preadv2) return __real_syscall(number, a, b, c, offset, e, f);
    attempts++;
    errno = miss;
    if (offset >= cached) return miss ? -1 : 0;
    const struct iovec *part = (const struct iovec *)b;
    const size_t most = (size_t)(cached - offset);
    return pread((int)a, part->iov_base, part->iov_len < most ? part->iov_len : most, offset);
}

static char expected[SIZE], got[2 * SIZE];

static int open_cached(long bytes, int error) {
    char *pattern = put_pattern("f", SIZE);
    memcpy(expected, pattern, SIZE);
    free(pattern);
    memset(got, 0, sizeof got);
    cached = bytes;
    miss = error;
    attempts = 0;
    return close_later(open("f", O_RDONLY));
}

static void a_cached_read_is_over_when_the_call_returns(void **state) {
    const int fd = open_cached(2L * SIZE, EAGAIN);
    const loop_future part = loop_file_read(*state, fd, got, 100, 5);
    assert_memory_equal(got, expected + 5, 100);
    assert_settles_with(*state, interrupted(*state, part), 100);

    const loop_future rest = loop_file_read(*state, fd, got, sizeof got, 1);
    assert_memory_equal(got, expected + 1, SIZE - 1);
    assert_settles_with(*state, interrupted(*state, rest), SIZE - 1);
}

static void the_pool_reads_what_the_cache_lacks(void **state) {
    const int misses[] = {EAGAIN, EOPNOTSUPP, ENOSYS, 0}; /* the last is Linux 5.10's */
    for (size_t i = 0; i < 2 * COUNT_OF(misses); i++) {
        const int fd = open_cached(i % 2 ? 4096 : 0, misses[i / 2]);
        assert_settles_with(*state, loop_file_read(*state, fd, got, sizeof got, 7), SIZE - 7);
        assert_memory_equal(got, expected + 7, SIZE - 7);
    }
}

static void a_file_is_sent_whole_however_much_is_cached(void **state) {
    loop_id ends[2];
    assert_ok(loop_socket_pair(*state, ends));
    for (long pages = 0; pages <= 3; pages++) {
        const int fd = open_cached(pages * 4096, 0);
        const loop_future reading = loop_read_exact(*state, ends[1], got, SIZE - 7);
        assert_int_equal(result_of(*state, loop_file_send(*state, fd, ends[0], 7, sizeof got)),
                         SIZE - 7);
        assert_settles_with(*state, reading, SIZE - 7);
        assert_memory_equal(got, expected + 7, SIZE - 7);
    }
}

static void a_large_or_direct_read_is_left_to_the_pool(void **state) {
    static _Alignas(4096) char large[1 << 17];
    const int fd = open_cached(2L * SIZE, EAGAIN);
    assert_settles_with(*state, loop_file_read(*state, fd, large, sizeof large, 0), SIZE);
    if (fcntl(fd, F_SETFL, O_DIRECT) == 0) {
        assert_settles_with(*state, loop_file_read(*state, fd, large, 4096, 0), 4096);
    }
    assert_int_equal(attempts, 0);
}

static bool has_fired;

static void fire(loop_t *loop, void *arg) {
    has_fired = true;
}

static void read_again(loop_t *loop, int64_t result, void *fd) {
    assert_at_most(attempts, 1000000);
    if (has_fired) return;
    assert_ok(loop_then(loop, loop_file_read(loop, (int)(intptr_t)fd, got, 1, 0), read_again, fd));
}

static void cached_reads_do_not_starve_a_timer(void **state) {
    assert_ok(loop_after(*state, 0, fire, NULL));
    read_again(*state, 0, as_arg(open_cached(SIZE, EAGAIN)));
    run_to_end(*state);
    assert_true(has_fired);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_cached_read_is_over_when_the_call_returns),
        SCRATCH_TEST(the_pool_reads_what_the_cache_lacks),
        SCRATCH_TEST(a_file_is_sent_whole_however_much_is_cached),
        SCRATCH_TEST(a_large_or_direct_read_is_left_to_the_pool),
        SCRATCH_TEST(cached_reads_do_not_starve_a_timer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
