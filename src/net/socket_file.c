/* The file of a Unix socket: replacing a stale one, and removing a listener's own. */
#include "net/socket_file.h"

#include "net/system.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

struct loop__socket_file {
    dev_t device;
    ino_t inode;
    char path[];
};

/* Returns 0 if a socket of this type is refused. */
static int probe(const loop_address *address, int type) {
    const int fd = loop__open_socket(AF_UNIX, type);
    if (fd < 0) return fd;
    int result = 0;
    do result = connect(fd, &address->any, address->size) < 0 ? -errno : 0;
    while (result == -EINTR);
    close(fd);
    if (result == -ECONNREFUSED) return 0;
    const bool is_shortage = result == -ENOMEM || result == -ENOBUFS || result == -EADDRNOTAVAIL;
    return is_shortage ? result : -EADDRINUSE;
}

/* A datagram probe gets EPROTOTYPE from a live server. So that server sees no connection, and a
 * full backlog does not look dead. Under gVisor it is always refused, so a stream probe confirms
 * it. */
int loop__socket_file_remove_stale(const loop_address *address) {
    const char *path = address->local.sun_path;
    struct stat file;
    if (lstat(path, &file) < 0) return errno == ENOENT ? -EADDRINUSE : -errno;
    int result = S_ISSOCK(file.st_mode) ? probe(address, SOCK_DGRAM) : -EADDRINUSE;
    if (result == 0) result = probe(address, SOCK_STREAM);
    return result == 0 && unlink(path) < 0 && errno != ENOENT ? -errno : result;
}

/* The record has an absolute path, since the working directory may change. */
struct loop__socket_file *loop__socket_file_record(loop_t *loop, const char *path) {
    const size_t size = strlen(path) + 1, directory_size = path[0] == '/' ? 0 : PATH_MAX;
    struct loop__socket_file *file = loop__memory_new(loop, sizeof *file + directory_size + size);
    if (!file) return NULL;
    struct stat status = {0};
    lstat(path, &status); /* if the file has gone already, no file will match the zeros */
    file->device = status.st_dev;
    file->inode = status.st_ino;
    char *name = file->path;
    if (directory_size && getcwd(name, directory_size)) name = stpcpy(name + strlen(name), "/");
    memcpy(name, path, size);
    return file;
}

void loop__socket_file_remove(const struct loop__socket_file *file) {
    struct stat status;
    if (lstat(file->path, &status) == 0 && status.st_dev == file->device &&
        status.st_ino == file->inode) {
        unlink(file->path);
    }
}
