/* The numbers of the system calls that are missing from older headers. The library finds out at run
 * time whether the kernel has each of them. */
#ifndef LOOP_SYSCALL_LINUX_H
#define LOOP_SYSCALL_LINUX_H

#include <sys/syscall.h>

/* Since Linux 5.1, calls are in the same order everywhere, though a few systems add an offset. */
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open (SYS_pidfd_send_signal + 10)
#endif
#ifndef SYS_close_range
#define SYS_close_range (SYS_pidfd_send_signal + 12)
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 (SYS_pidfd_send_signal + 17)
#endif

#endif
