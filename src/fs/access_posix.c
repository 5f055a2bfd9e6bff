/* Copies a file's ACL and extended attributes, on macOS and the BSDs. */
#include "fs/disk.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- Extended attributes ---- */

#ifdef __APPLE__
#include <copyfile.h>

/* The attributes of a file that the caller may not read are left out. */
static int copy_extended_attributes(const char *path, int fd) {
    const int from = loop__disk_open(AT_FDCWD, path, O_RDONLY, 0);
    if (from < 0) return from == -EACCES || from == -ENOENT ? 0 : from;
    const bool copied = fcopyfile(from, fd, NULL, COPYFILE_XATTR) == 0;
    const int result = copied || errno == ENOTSUP || errno == EPERM || errno == EACCES ? 0 : -errno;
    close(from);
    return result;
}
#elif defined __FreeBSD__ || defined __NetBSD__
#include <sys/extattr.h>

/* Each name follows a byte that holds its length. They are moved up to make room for NULs. */
static ssize_t list_names(const char *path, char *names, size_t size) {
    const ssize_t used = extattr_list_file(path, EXTATTR_NAMESPACE_USER, names, size);
    for (ssize_t at = 0; names && at < used;) {
        const ssize_t length = (unsigned char)names[at];
        if (at + length >= used) return at;
        memmove(names + at, names + at + 1, (size_t)length);
        names[at + length] = '\0';
        at += length + 1;
    }
    return used;
}

/* An attribute that the caller may not read or set is left out. */
static int last_error(void) {
    const bool is_missing =
        errno == ENOATTR || errno == ENOENT || errno == ENOTSUP || errno == EOPNOTSUPP;
    return is_missing || errno == EPERM || errno == EACCES ? 0 : -errno;
}

static int copy_attribute(const char *path, int fd, const char *name) {
    ssize_t size = extattr_get_file(path, EXTATTR_NAMESPACE_USER, name, NULL, 0);
    if (size < 0) return last_error();
    char *value = malloc((size_t)size + 1);
    if (!value) return -ENOMEM;
    size = extattr_get_file(path, EXTATTR_NAMESPACE_USER, name, value, (size_t)size + 1);
    if (size >= 0) size = extattr_set_fd(fd, EXTATTR_NAMESPACE_USER, name, value, (size_t)size);
    const int result = size < 0 ? last_error() : 0;
    free(value);
    return result;
}

static int copy_extended_attributes(const char *path, int fd) {
    ssize_t size = list_names(path, NULL, 0);
    if (size <= 0) return size < 0 ? last_error() : 0;
    char *names = malloc((size_t)size);
    if (!names) return -ENOMEM;
    size = list_names(path, names, (size_t)size);
    int result = size < 0 ? last_error() : 0;
    for (ssize_t at = 0; at < size && result == 0; at += (ssize_t)strlen(names + at) + 1) {
        result = copy_attribute(path, fd, names + at);
    }
    free(names);
    return result;
}
#else
static int copy_extended_attributes(const char *path, int fd) {
    (void)path, (void)fd;
    return 0;
}
#endif

/* ---- The ACL ---- */

#ifdef __APPLE__
#include <sys/acl.h>

/* Here an ACL is independent of the permissions. An empty one removes what the file inherited. */
static int copy_acl(const struct loop__old_file *old, int fd) {
    acl_t acl = acl_get_file(old->path, ACL_TYPE_EXTENDED);
    if (!acl && errno == ENOENT) acl = acl_init(0);
    const bool copied = acl && acl_set_fd_np(fd, acl, ACL_TYPE_EXTENDED) == 0;
    const int result = copied || errno == ENOTSUP || errno == EOPNOTSUPP ? 0 : -errno;
    if (acl) acl_free(acl);
    return result;
}
#elif defined _PC_ACL_NFS4
#include <sys/acl.h>

/* Every file has an ACL here, which is trivial if it says no more than the permissions do. One that
 * is not trivial cannot pass to another group without granting that group the rights of the old. */
static int copy_acl(const struct loop__old_file *old, int fd) {
    const bool is_nfs4 = fpathconf(fd, _PC_ACL_NFS4) > 0;
    if (!is_nfs4 && fpathconf(fd, _PC_ACL_EXTENDED) <= 0) return 0;
    const acl_type_t type = is_nfs4 ? ACL_TYPE_NFS4 : ACL_TYPE_ACCESS;
    acl_t acl = acl_get_file(old->path, type);
    if (!acl) return -errno;
    int is_trivial = 0;
    int result = (int)loop__checked(acl_is_trivial_np(acl, &is_trivial));
    if (result == 0 && !is_trivial && !old->keeps_group) result = -EPERM;
    if (result == 0) result = (int)loop__checked(acl_set_fd_np(fd, acl, type));
    acl_free(acl);
    return result < 0 ? result : !is_trivial;
}
#else
static int copy_acl(const struct loop__old_file *old, int fd) {
    (void)old, (void)fd;
    return 0;
}
#endif

int loop__disk_copy_attributes(const struct loop__old_file *old, int fd) {
    const int result = copy_extended_attributes(old->path, fd);
    return result < 0 ? result : copy_acl(old, fd);
}
