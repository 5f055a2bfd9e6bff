/* A pipe whose flags are set afterwards, since macOS has no pipe2. */
#include "base/descriptor.h"

#include <errno.h>
#include <unistd.h>

int loop__open_pipe(int fds[2]) {
    return pipe(fds) < 0 ? -errno : loop__flag_pair(fds);
}
