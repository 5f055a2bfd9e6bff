/* Reading and replacing whole files with system calls alone. */
#include "blocking.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int64_t read_whole(const char *path, char **data) {
    struct stat status;
    const int fd = open(path, O_RDONLY);
    BENCH_CHECK(fstat(fd, &status) == 0);
    *data = malloc((size_t)status.st_size);
    const ssize_t size = read(fd, *data, (size_t)status.st_size);
    close(fd);
    return size;
}

int64_t replace(const struct lane *lane) {
    struct stat status;
    const int directory = open(".", O_RDONLY | O_DIRECTORY);
    BENCH_CHECK(stat(lane->path, &status) == 0);
    const int fd = open("draft", O_WRONLY | O_CREAT | O_EXCL, 0600);
    BENCH_CHECK(write(fd, lane->buffer, lane->size) == (ssize_t)lane->size);
    BENCH_CHECK(fchmod(fd, status.st_mode & 07777) == 0 && fsync(fd) == 0);
    close(fd);
    BENCH_CHECK(rename("draft", lane->path) == 0 && fsync(directory) == 0);
    return close(directory);
}
