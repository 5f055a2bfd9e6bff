/* File news from kqueue. It says only that a directory has changed, so the directory is listed and
 * compared, and each file in it is held open to hear of its own changes. */
#include "base/descriptor.h"
#include "base/queue_bsd.h"
#include "io/disk.h"
#include "io/notifier.h"

#include <stdlib.h>
#include <string.h>
#include <sys/event.h>
#include <unistd.h>

/* This one lets a volume be unmounted all the same. */
#ifndef O_EVTONLY
#define O_EVTONLY O_RDONLY
#endif

enum {
    CHANGES = NOTE_WRITE | NOTE_EXTEND | NOTE_ATTRIB,
    STIRRINGS = NOTE_DELETE | NOTE_RENAME | NOTE_REVOKE | NOTE_LINK,
    MOST_EVENTS = 256,
};

/* A marked file, or an entry of a marked directory. It is its kevent's udata. */
struct loop__vnode {
    struct loop__mark *mark;
    int fd; /* -1 for a file that is not listened to */
    bool is_entry, is_directory;
    uint64_t device, inode;
    struct loop__vnode *entries, *next; /* by name */
    char name[];
};

int loop__notifier_open(struct loop__notifier *notifier) {
    const int fd = loop__open_queue();
    if (fd < 0) return fd;
    notifier->fd = fd;
    return 0;
}

/* A child does not inherit a queue, and its number may be another file's by now. */
void loop__notifier_close(struct loop__notifier *notifier, bool inherited) {
    if (inherited) notifier->fd = -1;
    loop__close_descriptor(&notifier->fd);
}

/* ---- Vnodes ---- */

static struct loop__vnode *make(const struct loop__notifier *notifier, struct loop__mark *mark,
                                const char *name) {
    struct loop__vnode *vnode =
        loop__allocate(notifier->allocator, sizeof *vnode + strlen(name) + 1);
    if (!vnode) return NULL;
    *vnode = (struct loop__vnode){.mark = mark, .fd = -1, .is_entry = *name != '\0'};
    memcpy(vnode->name, name, strlen(name) + 1);
    return vnode;
}

/* Closing its descriptor takes it out of the queue. Gives the next entry. */
static struct loop__vnode *unmake(const struct loop__notifier *notifier,
                                  struct loop__vnode *vnode) {
    struct loop__vnode *next = vnode->next;
    loop__close_descriptor(&vnode->fd);
    loop__deallocate(notifier->allocator, vnode);
    return next;
}

static void unmake_with_entries(const struct loop__notifier *notifier, struct loop__vnode *vnode) {
    while (vnode->entries) vnode->entries = unmake(notifier, vnode->entries);
    unmake(notifier, vnode);
}

static int listen_to(const struct loop__notifier *notifier, struct loop__vnode *vnode,
                     unsigned notes) {
    struct kevent change;
    EV_SET(&change, (uintptr_t)vnode->fd, EVFILT_VNODE, EV_ADD | EV_CLEAR, notes, 0, vnode);
    return (int)loop__checked(kevent(notifier->fd, &change, 1, NULL, 0, NULL));
}

/* ---- A directory's entries ---- */

/* Nobody is told of the first listing. */
static void tell(struct loop__listener listener, const struct loop__vnode *vnode, int change) {
    if (!listener.report) return;
    listener.report(listener.context, vnode->mark, change, vnode->is_entry ? vnode->name : NULL);
}

/* Opening a device or a FIFO has effects of its own. A file that has gone or may not be read is no
 * failure. */
static int open_entry(const struct loop__notifier *notifier, const struct loop__vnode *directory,
                      struct loop__vnode *entry, loop_file_type type) {
    if (type != LOOP_FILE_REGULAR && type != LOOP_FILE_DIRECTORY) return 0;
    const int fd = loop__disk_open(directory->fd, entry->name, O_EVTONLY | O_NOFOLLOW, 0);
    const bool has_gone = fd == -ENOENT || fd == -ELOOP || fd == -EMLINK || fd == -EOPNOTSUPP;
    if (fd < 0) return has_gone || fd == -EACCES || fd == -EPERM ? 0 : fd;
    entry->fd = fd;
    return listen_to(notifier, entry, type == LOOP_FILE_REGULAR ? CHANGES : NOTE_ATTRIB);
}

/* Drops the entries at *place that come before `name`, or all of them. */
static void drop_before(const struct loop__notifier *notifier, struct loop__vnode **place,
                        const char *name, struct loop__listener listener) {
    while (*place && (!name || strcmp((*place)->name, name) < 0)) {
        tell(listener, *place, LOOP_PATH_REMOVED);
        *place = unmake(notifier, *place);
    }
}

/* Brings the entries up to date, as far as it can. Gives the last error. */
static int relist(const struct loop__notifier *notifier, struct loop__vnode *directory,
                  struct loop__listener listener) {
    loop_path_entry *listed = NULL;
    const int64_t count = loop__disk_list(directory->fd, ".", &listed);
    if (count < 0 && count != -ENOENT) return (int)count;

    int result = 0;
    struct loop__vnode **place = &directory->entries;
    for (int64_t i = 0; i < count; i++) {
        drop_before(notifier, place, listed[i].name, listener);
        const bool known = *place && strcmp((*place)->name, listed[i].name) == 0;
        if (!known || (*place)->inode != listed[i].inode) {
            if (known) *place = unmake(notifier, *place);
            struct loop__vnode *entry = make(notifier, directory->mark, listed[i].name);
            const int opened =
                entry ? open_entry(notifier, directory, entry, listed[i].type) : -ENOMEM;
            if (opened < 0) result = opened;
            if (!entry) continue;
            entry->inode = listed[i].inode;
            entry->next = *place;
            *place = entry;
            tell(listener, entry, LOOP_PATH_CREATED);
        }
        place = &(*place)->next;
    }
    drop_before(notifier, place, NULL, listener);
    free(listed);
    return result;
}

/* ---- Marks ---- */

/* Only a regular file or a directory is opened. Of any other, only its directory has news. */
static int open_marked(const struct loop__notifier *notifier, struct loop__vnode *vnode,
                       const char *path, bool thorough) {
    struct stat status;
    if (stat(path, &status) < 0) return -errno;
    if (!thorough || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) {
        const int fd = loop__disk_open(AT_FDCWD, path, O_EVTONLY | (thorough ? 0 : O_DIRECTORY), 0);
        if (fd < 0) return fd;
        vnode->fd = fd;
        if (fstat(fd, &status) < 0) return -errno;
    }
    vnode->is_directory = S_ISDIR(status.st_mode);
    vnode->device = (uint64_t)status.st_dev;
    vnode->inode = status.st_ino;
    const int result = vnode->fd < 0 ? 0 : listen_to(notifier, vnode, CHANGES | STIRRINGS);
    return result == 0 && thorough && vnode->is_directory
               ? relist(notifier, vnode, (struct loop__listener){0})
               : result;
}

/* A file that is held open keeps its inode to itself. */
static bool is_at(const struct loop__mark *mark, const char *path) {
    struct stat status;
    return mark->placed && stat(path, &status) == 0 && status.st_ino == mark->vnode->inode &&
           (uint64_t)status.st_dev == mark->vnode->device;
}

int loop__mark_place(struct loop__notifier *notifier, struct loop__mark *mark, const char *path,
                     struct loop__entry_name entry) {
    if (is_at(mark, path)) {
        mark->entry = entry;
        return 0;
    }
    struct loop__vnode *vnode = make(notifier, mark, "");
    if (!vnode) return -ENOMEM;
    const int result = open_marked(notifier, vnode, path, !entry.text);
    if (result < 0) {
        unmake_with_entries(notifier, vnode);
        return result;
    }
    loop__mark_remove(notifier, mark);
    mark->placed = true;
    mark->entry = entry;
    mark->vnode = vnode;
    return 1;
}

void loop__mark_remove(struct loop__notifier *notifier, struct loop__mark *mark) {
    if (mark->placed) unmake_with_entries(notifier, mark->vnode);
    mark->placed = false;
}

static void pass_on(const struct loop__notifier *notifier, struct loop__vnode *vnode,
                    unsigned notes, struct loop__listener listener) {
    const struct loop__mark *mark = vnode->mark;
    if (mark->entry.text || notes & STIRRINGS) tell(listener, vnode, LOOP__PATH_STIRRED);
    if (mark->entry.text) return;
    if (notes & (vnode->is_directory ? NOTE_ATTRIB : CHANGES))
        tell(listener, vnode, LOOP_PATH_CHANGED);
    const int result =
        vnode->is_directory && notes & NOTE_WRITE ? relist(notifier, vnode, listener) : 0;
    if (result < 0) tell(listener, vnode, result);
}

/* Entries go first, since listing a directory may free them. */
void loop__notifier_read(struct loop__notifier *notifier, struct loop__listener listener) {
    struct kevent events[MOST_EVENTS];
    const int count = kevent(notifier->fd, NULL, 0, events, MOST_EVENTS, &(struct timespec){0});
    for (int i = 0; i < count; i++) {
        const struct loop__vnode *vnode = events[i].udata;
        if (!vnode->is_entry) continue;
        tell(listener, vnode, LOOP_PATH_CHANGED);
        events[i].udata = NULL;
    }
    for (int i = 0; i < count; i++) {
        if (events[i].udata) pass_on(notifier, events[i].udata, events[i].fflags, listener);
    }
}
