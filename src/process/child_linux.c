/* Watching, reaping and signalling a child on Linux. A handle is a pidfd. */
#include "base/descriptor.h"
#include "base/syscall_linux.h"
#include "process/child.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { BY_PIDFD = 3, TO_PROCESS_GROUP = 1 << 2, INFO_HAS_EXIT = 1 << 3 };
struct process_info {
    uint64_t mask, control_group;
    uint32_t ids[11];
    int32_t wait_status;
};
#define GET_INFO _IOWR(0xff, 11, struct process_info)

const bool loop__handles_are_inherited = true;

/* A sandbox may refuse the call with EPERM. */
int loop__handle_open(pid_t pid) {
    const int handle = loop__own_descriptor((int)syscall(SYS_pidfd_open, pid, 0));
    return handle == -EPERM ? -ENOSYS : handle;
}

static bool get_info(int handle, struct process_info *process) {
    *process = (struct process_info){.mask = INFO_HAS_EXIT};
    return syscall(SYS_ioctl, handle, GET_INFO, process) == 0;
}

/* From 6.15 a pidfd keeps the status of a process that another has reaped. During that reaping
 * the ioctl may fail once, or succeed without the status. */
static int recover_status(int handle, siginfo_t *info) {
    struct process_info process;
    if (!get_info(handle, &process) && !(errno == ESRCH && get_info(handle, &process))) {
        return -ECHILD;
    }
    if (!(process.mask & INFO_HAS_EXIT)) return 0;
    const int status = process.wait_status;
    info->si_code = WIFEXITED(status) ? CLD_EXITED : CLD_KILLED;
    info->si_status = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
    return 0;
}

/* Linux 5.3 has pidfds, but cannot wait for one. */
int loop__handle_reap(int handle, siginfo_t *info) {
    if (waitid((idtype_t)BY_PIDFD, (id_t)handle, info, WEXITED | WNOHANG) == 0) return 0;
    return errno == ECHILD ? recover_status(handle, info) : -ENOSYS;
}

/* A group needs Linux 6.9. Any error but ESRCH may come from an older kernel or a sandbox. If it is
 * a real error, kill will return it too. */
int loop__handle_signal(int handle, int signo, bool to_group) {
    const unsigned flags = to_group ? TO_PROCESS_GROUP : 0;
    if (syscall(SYS_pidfd_send_signal, handle, signo, NULL, flags) == 0) return 0;
    return errno == ESRCH ? -ESRCH : -ENOSYS;
}

void loop__pipe_widen(int fd) {
    if (fcntl(fd, F_GETPIPE_SZ, 0) < LOOP__WIDE_PIPE) fcntl(fd, F_SETPIPE_SZ, LOOP__WIDE_PIPE);
}
