/* Lists a directory into one block: the entries, and then their names. */
#include "fs/disk.h"

#include <dirent.h>
#include <loop/pool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* While the directory is read, each entry is followed directly by its name. */
struct listing {
    char *bytes;
    size_t size, capacity, count;
};

static loop_file_type type_of(DIR *directory, const struct dirent *entry) {
    if (entry->d_type != DT_UNKNOWN) return loop__type_of((mode_t)DTTOIF(entry->d_type));
    struct stat status;
    const bool known = fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    return known ? loop__type_of(status.st_mode) : LOOP_FILE_OTHER;
}

static bool add(struct listing *listing, loop_path_entry entry) {
    const size_t name_size = strlen(entry.name) + 1;
    const size_t needed = listing->size + sizeof entry + name_size;
    if (needed > listing->capacity) {
        char *grown = needed < SIZE_MAX / 2 ? realloc(listing->bytes, 2 * needed) : NULL;
        if (!grown) return false;
        listing->bytes = grown;
        listing->capacity = 2 * needed;
    }
    memcpy(listing->bytes + listing->size, &entry, sizeof entry);
    memcpy(listing->bytes + listing->size + sizeof entry, entry.name, name_size);
    listing->size = needed;
    listing->count++;
    return true;
}

static int read_entries(DIR *directory, enum loop__listing which, struct listing *listing) {
    while (!loop_job_interrupted()) {
        errno = 0;
        /* cppcheck-suppress readdirCalled ; it is safe while no other thread has this DIR */
        const struct dirent *entry = readdir(directory);
        if (!entry) return -errno;
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
        const loop_file_type type = type_of(directory, entry);
        if (which == LOOP__LIST_DIRECTORIES && type != LOOP_FILE_DIRECTORY) continue;
        const loop_path_entry found = {.name = entry->d_name, .type = type, .inode = entry->d_ino};
        if (!add(listing, found)) return -ENOMEM;
    }
    return -ECANCELED;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const loop_path_entry *)a)->name, ((const loop_path_entry *)b)->name);
}

static loop_path_entry *arrange(const struct listing *listing) {
    loop_path_entry *entries = malloc(listing->size + 1);
    if (!entries) return NULL;
    const char *from = listing->bytes;
    char *name = (char *)(entries + listing->count);
    for (size_t i = 0; i < listing->count; i++) {
        memcpy(&entries[i], from, sizeof *entries);
        const size_t name_size = strlen(from + sizeof *entries) + 1;
        entries[i].name = memcpy(name, from + sizeof *entries, name_size);
        from += sizeof *entries + name_size;
        name += name_size;
    }
    qsort(entries, listing->count, sizeof *entries, by_name);
    return entries;
}

int64_t loop__disk_list(int directory, const char *path, enum loop__listing which,
                        loop_path_entry **entries) {
    const int fd = loop__disk_open(directory, path, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0) return fd;
    if (which == LOOP__LIST_DIRECTORIES && loop__disk_is_leaf(fd)) {
        close(fd);
        return 0;
    }
    DIR *opened = fdopendir(fd);
    if (!opened) {
        const int error = errno;
        close(fd);
        return -error;
    }

    struct listing listing = {0};
    const int result = read_entries(opened, which, &listing);
    closedir(opened);
    *entries = result == 0 ? arrange(&listing) : NULL;
    free(listing.bytes);
    if (result < 0) return result;
    return *entries ? (int64_t)listing.count : -ENOMEM;
}
