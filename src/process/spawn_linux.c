/* The steps of starting a child that are particular to Linux. */
#include "base/spin_lock.h"
#include "base/syscall_linux.h"
#include "process/spawn.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { ONLY_ON_EXEC = 1 << 2 };

/* On 32-bit x86 and Arm, the calls with the plain names take 16-bit ids. */
#ifdef SYS_setresuid32
enum { SET_GROUPS = SYS_setgroups32, SET_GIDS = SYS_setresgid32, SET_UIDS = SYS_setresuid32 };
#else
enum { SET_GROUPS = SYS_setgroups, SET_GIDS = SYS_setresgid, SET_UIDS = SYS_setresuid };
#endif

/* When a child changes its user, the kernel marks the memory that it shares as not dumpable. That
 * keeps the new user out of the parent's memory, but would also cost the parent its core dumps. So
 * the mark is removed afterwards, and the lock ensures that no other child needs it just then. */
int loop__spawn_start(struct loop__spawn_plan *plan) {
    static struct loop__spin_lock lock;
    if (!plan->options->user) return loop__fork_exec(plan);

    loop__spin_lock(&lock);
    const uid_t user = geteuid();
    const bool was_dumpable = prctl(PR_GET_DUMPABLE, 0UL, 0UL, 0UL, 0UL) == 1;
    const int result = loop__fork_exec(plan);
    if (was_dumpable && geteuid() == user) prctl(PR_SET_DUMPABLE, 1UL, 0UL, 0UL, 0UL);
    loop__spin_unlock(&lock);
    return result;
}

/* opendir would allocate. */
static int mark_listed(int directory) {
    struct entry {
        uint64_t inode, offset;
        uint16_t size;
        uint8_t type;
        char name[];
    };
    _Alignas(struct entry) char buffer[1024];
    for (;;) {
        const long size = syscall(SYS_getdents64, directory, buffer, sizeof buffer);
        if (size <= 0) return size < 0 ? -errno : 0;
        for (long at = 0; at < size;) {
            const struct entry *entry = (const void *)(buffer + at);
            const long fd = strtol(entry->name, NULL, 10);
            if (fd > STDERR_FILENO) fcntl((int)fd, F_SETFD, FD_CLOEXEC);
            at += entry->size;
        }
    }
}

/* Before Linux 5.11, and in some sandboxes, the descriptors have to be listed. Trying every number
 * is no alternative: the limit can be a billion. */
int loop__close_others_on_exec(void) {
    if (syscall(SYS_close_range, LOOP__STDIO_COUNT, ~0U, ONLY_ON_EXEC) == 0) return 0;
    const int directory = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) return errno == ENOENT ? -ENOTSUP : -errno;
    const int result = mark_listed(directory);
    close(directory);
    return result;
}

/* libc's own functions would try to change the parent's threads too. */
int loop__set_groups(const struct loop__spawn_plan *plan) {
    return syscall(SET_GROUPS, plan->options->user->group_count, plan->groups + 1) < 0 ? -errno : 0;
}

int loop__set_user(const loop_process_user *user) {
    if (syscall(SET_GIDS, user->gid, user->gid, user->gid) < 0) return -errno;
    return syscall(SET_UIDS, user->uid, user->uid, user->uid) < 0 ? -errno : 0;
}

int loop__set_parent_death_signal(int signo) {
    return prctl(PR_SET_PDEATHSIG, (unsigned long)signo, 0UL, 0UL, 0UL) < 0 ? -errno : 0;
}
