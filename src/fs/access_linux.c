/* Copies a file's ACL and other extended attributes, on Linux. */
#include "fs/disk.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

static const char posix_acl[] = "system.posix_acl_access";

/* The kernel's limit for a list of names, and for a value. */
enum { LARGEST_ATTRIBUTE = 65536 };

/* ---- An ACL as the kernel stores it: little-endian, and sorted by tag and then id ---- */

enum { OWNER = 1, USER = 2, OWNING_GROUP = 4, GROUP = 8, MASK = 16, OTHER = 32 };

struct acl_entry {
    uint16_t tag, rights;
    uint32_t id;
};

struct acl {
    uint32_t version;
    struct acl_entry entries[LARGEST_ATTRIBUTE / sizeof(struct acl_entry) + 3];
};

static const uint32_t no_id = UINT32_MAX;

/* Returns the entry, after inserting one with no rights if there was none. */
static struct acl_entry *entry_for(struct acl *acl, size_t *count, uint16_t tag, uint32_t id) {
    struct acl_entry *entry = acl->entries;
    const struct acl_entry *end = entry + *count;
    while (entry < end &&
           (le16toh(entry->tag) < tag || (le16toh(entry->tag) == tag && le32toh(entry->id) < id)))
        entry++;
    if (entry < end && le16toh(entry->tag) == tag && le32toh(entry->id) == id) return entry;
    memmove(entry + 1, entry, (size_t)(end - entry) * sizeof *entry);
    *entry = (struct acl_entry){htole16(tag), 0, htole32(id)};
    ++*count;
    return entry;
}

/* An owner or a group that could not be kept becomes a named entry, so nobody loses or gains
 * access. Returns the new size. */
static size_t rewrite_acl(struct acl *acl, size_t size, const struct loop__old_file *old) {
    size_t count = (size - sizeof acl->version) / sizeof *acl->entries;
    const uint16_t mask = htole16((uint16_t)(old->status.st_mode >> 3 & 07));
    uint16_t least = entry_for(acl, &count, OTHER, no_id)->rights;
    for (size_t i = 0; i < count; i++) {
        struct acl_entry *entry = &acl->entries[i];
        if (le16toh(entry->tag) & (USER | OWNING_GROUP | GROUP)) entry->rights &= mask;
        if (le16toh(entry->tag) & (OWNING_GROUP | GROUP)) least &= entry->rights;
    }
    if (!old->keeps_group) {
        const uint16_t rights = entry_for(acl, &count, OWNING_GROUP, no_id)->rights;
        entry_for(acl, &count, GROUP, old->status.st_gid)->rights |= rights;
        entry_for(acl, &count, OWNING_GROUP, no_id)->rights = least;
    }
    const uint16_t owners = old->keeps_owner ? 0 : entry_for(acl, &count, OWNER, no_id)->rights;
    if (!old->keeps_owner) entry_for(acl, &count, USER, old->status.st_uid)->rights = owners;
    entry_for(acl, &count, MASK, no_id)->rights = mask | owners;
    return sizeof acl->version + count * sizeof *acl->entries;
}

/* ---- Attributes ---- */

struct attributes {
    char names[LARGEST_ATTRIBUTE];
    union {
        char bytes[LARGEST_ATTRIBUTE];
        struct acl acl;
    } value;
};

/* POSIX, NFS and other ACLs are all in this namespace. */
static bool is_acl(const char *name) {
    return strncmp(name, "system.", strlen("system.")) == 0;
}

/* These vouch for the old contents. Writing to a file in place would not keep them either. */
static bool describes_contents(const char *name) {
    return strcmp(name, "security.capability") == 0 || strcmp(name, "security.ima") == 0 ||
           strcmp(name, "security.evm") == 0;
}

/* Returns 1 if it was copied, 0 if it may be left out, or an error. */
static int copy_attribute(const struct loop__old_file *old, int fd, const char *name,
                          struct attributes *buffers) {
    ssize_t size = getxattr(old->path, name, buffers->value.bytes, sizeof buffers->value.bytes);
    if (size >= 0 && is_acl(name) && !(old->keeps_owner && old->keeps_group)) {
        if (strcmp(name, posix_acl) == 0) {
            size = (ssize_t)rewrite_acl(&buffers->value.acl, (size_t)size, old);
        } else if (!old->keeps_group) {
            return -EPERM; /* it would grant the old group's rights to the new one */
        }
    }
    if (size >= 0 && fsetxattr(fd, name, &buffers->value, (size_t)size, 0) == 0) return 1;
    const bool is_forbidden = errno == EPERM || errno == EACCES;
    const bool is_optional =
        strcmp(name, posix_acl) != 0 && (errno == ENOTSUP || (is_forbidden && !is_acl(name)));
    return errno == ENODATA || is_optional ? 0 : -errno;
}

/* Returns how many it copied. */
static int copy_some(const struct loop__old_file *old, int fd, struct attributes *buffers,
                     size_t size, bool acls) {
    int copied = 0;
    for (const char *name = buffers->names; name < buffers->names + size;
         name += strlen(name) + 1) {
        if (is_acl(name) != acls || describes_contents(name)) continue;
        const int result = copy_attribute(old, fd, name, buffers);
        if (result < 0) return result;
        copied += result;
    }
    return copied;
}

int loop__disk_copy_attributes(const struct loop__old_file *old, int fd) {
    /* The new file may have inherited an ACL from its directory. */
    const bool inherited = fgetxattr(fd, posix_acl, NULL, 0) > 0;
    if (inherited && fremovexattr(fd, posix_acl) < 0) return -errno;

    ssize_t size = listxattr(old->path, NULL, 0);
    if (size <= 0) return size == 0 || errno == ENOTSUP || errno == ENOENT ? 0 : -errno;

    struct attributes *buffers = malloc(sizeof *buffers);
    if (!buffers) return -ENOMEM;
    size = listxattr(old->path, buffers->names, sizeof buffers->names);

    /* The ACL goes last, since it may take away the right to set the others. */
    int result = size < 0 ? -errno : copy_some(old, fd, buffers, (size_t)size, false);
    if (result >= 0) result = copy_some(old, fd, buffers, (size_t)size, true);
    free(buffers);
    return result;
}
