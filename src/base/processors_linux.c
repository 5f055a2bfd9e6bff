/* The number of processors on Linux, where the affinity mask and the CPU quota can each lower it.
 */
#include "base/processors.h"

#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Where one version of cgroups is mounted, and keeps a group's quota and period. */
struct cgroup_version {
    const char *mount, *quota_file, *period_file;
    int period_field;
};

static const struct cgroup_version version_1 = {"/sys/fs/cgroup/cpu", "cpu.cfs_quota_us",
                                                "cpu.cfs_period_us", 0};
static const struct cgroup_version version_2 = {"/sys/fs/cgroup", "cpu.max", "cpu.max", 1};

/* Returns the file's first or second number. Anything else, such as "max", counts as 0. */
static long long read_number(const char *mount, const char *group, const char *name, int field) {
    char *path = NULL;
    if (asprintf(&path, "%s%s/%s", mount, group, name) < 0) return 0;
    FILE *file = fopen(path, "re");
    free(path);
    if (!file) return 0;
    char text[64];
    char *next = fgets(text, sizeof text, file);
    fclose(file);
    long long number = 0;
    for (int i = 0; next && i <= field; i++) number = strtoll(next, &next, 10);
    return number;
}

/* Lowers the count to the quota of the group and of each of its ancestors. A container may see its
 * own group at the mount point, under a path that does not exist there, and this covers that too.
 */
static long apply_quotas(long count, const struct cgroup_version *version, char *group) {
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        const long long quota = read_number(version->mount, group, version->quota_file, 0);
        if (quota <= 0) continue;
        const long long period =
            read_number(version->mount, group, version->period_file, version->period_field);
        if (period > 0 && (quota - 1) / period < count) count = (long)((quota - 1) / period + 1);
    }
    return count;
}

static bool lists_cpu(char *controllers) {
    while (controllers) {
        if (strcmp(strsep(&controllers, ","), "cpu") == 0) return true;
    }
    return false;
}

/* Each line is "ID:CONTROLLERS:GROUP", with no controllers for version 2. */
static long apply_cgroups(long count) {
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file) return count;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
        if (!group) continue;
        if (!controllers[0]) {
            count = apply_quotas(count, &version_2, group);
        } else if (lists_cpu(controllers)) {
            count = apply_quotas(count, &version_1, group);
        }
    }
    free(line);
    fclose(file);
    return count;
}

long loop__processors(void) {
    cpu_set_t allowed;
    const bool has_mask = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    return apply_cgroups(has_mask ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN));
}
