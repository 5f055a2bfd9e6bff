/* The number of processors obeys the affinity mask and the CPU quota, over simulated cgroups. */
/* wrap: fopen fopen64 sched_getaffinity */
#include "support/futures.h"
#include "support/jobs.h"

#include <loop/pool.h>
#include <loop/thread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { ALLOWED = 16 };

/* Paths and their contents, in turn. */
static const char *const *files;

#define FILES(...) (files = (const char *[]){"/proc/self/cgroup", __VA_ARGS__, NULL})

FILE *__wrap_fopen(const char *path, const char *mode) {
    for (const char *const *file = files; *file; file += 2) {
        if (strcmp(*file, path) == 0) return fmemopen((char *)file[1], strlen(file[1]), "r");
    }
    errno = ENOENT;
    return NULL;
}

FILE *__wrap_fopen64(const char *path, const char *mode) {
    return __wrap_fopen(path, mode);
}

int __wrap_sched_getaffinity(pid_t pid, size_t size, cpu_set_t *set) {
    CPU_ZERO(set);
    for (size_t i = 0; i < ALLOWED; i++) CPU_SET(2 * i, set);
    return 0;
}

static void without_a_quota_the_mask_decides(void **state) {
    files = (const char *[]){NULL};
    assert_int_equal(loop_processor_count(), ALLOWED);
    FILES("0::/\n", "/sys/fs/cgroup/cpu.max", "max 100000\n");
    assert_int_equal(loop_processor_count(), ALLOWED);
    FILES("0::/\n", "/sys/fs/cgroup/cpu.max", "9223372036854775807 1000\n");
    assert_int_equal(loop_processor_count(), ALLOWED);
    FILES("nonsense\n0::/", "/sys/fs/cgroup/cpu.max", "100000\n");
    assert_int_equal(loop_processor_count(), ALLOWED);
    FILES("1:cpu:/\n", "/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(loop_processor_count(), ALLOWED);
}

static void a_quota_is_rounded_up(void **state) {
    FILES("0::/\n", "/sys/fs/cgroup/cpu.max", "250000 100000\n");
    assert_int_equal(loop_processor_count(), 3);
    FILES("0::/\n", "/sys/fs/cgroup/cpu.max", "100000 50000\n");
    assert_int_equal(loop_processor_count(), 2);
    FILES("0::/\n", "/sys/fs/cgroup/cpu.max", "1000 100000\n");
    assert_int_equal(loop_processor_count(), 1);
}

static void the_tightest_ancestor_decides(void **state) {
    FILES("0::/a/b:c/d\n", "/sys/fs/cgroup/a/b:c/d/cpu.max", "800000 100000\n",
          "/sys/fs/cgroup/a/b:c/cpu.max", "500000 100000\n", "/sys/fs/cgroup/a/cpu.max",
          "600000 100000\n");
    assert_int_equal(loop_processor_count(), 5);
}

static void version_1_is_found_where_a_container_sees_it(void **state) {
    FILES("3:cpuset:/x\n2:cpuacct,cpu:/docker/1\n0::/\n", "/sys/fs/cgroup/cpu/cpu.cfs_quota_us",
          "400000\n", "/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n",
          "/sys/fs/cgroup/cpu/x/cpu.cfs_quota_us", "1\n", "/sys/fs/cgroup/cpu/x/cpu.cfs_period_us",
          "1\n");
    assert_int_equal(loop_processor_count(), 4);
}

static atomic_int running;

static void the_pool_has_as_many_threads(void **state) {
    loop_t *loop = *state;
    FILES("0::/\n", "/sys/fs/cgroup/cpu.max", "600000 100000\n");
    for (int i = 0; i < ALLOWED; i++) {
        assert_ok(loop_detach(loop, loop_job(loop, run_until_interrupted, &running)));
    }
    wait_until(&running, 6);
    stall(20 * LOOP_MS);
    assert_int_equal(running, 6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_a_quota_the_mask_decides),
        cmocka_unit_test(a_quota_is_rounded_up),
        cmocka_unit_test(the_tightest_ancestor_decides),
        cmocka_unit_test(version_1_is_found_where_a_container_sees_it),
        REAL_TIME_TEST(the_pool_has_as_many_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
