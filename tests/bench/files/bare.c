/* Sending a file with sendfile alone. */
#include "sending.h"

#include <sys/sendfile.h>

static int connection;

static void take_socket(int fd) {
    connection = fd;
}

static int64_t send_whole(int file, int64_t size) {
    off_t offset = 0;
    while (offset < size && sendfile(connection, file, &offset, (size_t)(size - offset)) > 0)
        continue;
    return offset;
}
