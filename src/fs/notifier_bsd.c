/* File events from kqueue. It says only that a directory has changed, so the directory is listed
 * and compared, and each file in it is held open to receive its own changes. */
#include "base/compiler.h"
#include "base/descriptor.h"
#include "base/kqueue_bsd.h"
#include "fs/disk.h"
#include "fs/notifier.h"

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
    DEPARTURES = NOTE_DELETE | NOTE_RENAME | NOTE_REVOKE,
    INVALIDATIONS = DEPARTURES | NOTE_LINK,
};

enum use {
    AS_WAYPOINT, /* a directory, which all the waypoints on it share */
    AS_TARGET,   /* a file or directory that has one mark */
    AS_ENTRY,    /* of a target */
};

/* An open file. It is its kevent's udata. */
struct loop__vnode {
    struct loop__entry by_inode; /* for a waypoint */
    enum use use;
    struct loop__link marks;
    struct loop__mark *mark; /* the target's, for a target or an entry */
    int fd;                  /* -1 for a file that is not in the queue */
    unsigned notes;          /* that it has asked for */
    bool is_directory;
    uint64_t device, inode;
    struct loop__vnode *entries, *next; /* by name */
    char name[];
};

int loop__notifier_open(void) {
    return loop__open_queue();
}

/* A child does not inherit a queue, and its number may be another file's by now. */
void loop__notifier_close(struct loop__notifier *notifier, bool inherited) {
    if (inherited) notifier->fd = -1;
    loop__close_descriptor(&notifier->fd);
}

/* ---- Vnodes ---- */

static struct loop__vnode *new_vnode(const struct loop__notifier *notifier, enum use use,
                                     struct loop__mark *mark, const char *name) {
    struct loop__vnode *vnode =
        loop__allocate(notifier->allocator, sizeof *vnode + strlen(name) + 1);
    if (!vnode) return NULL;
    *vnode = (struct loop__vnode){.use = use, .mark = mark, .fd = -1};
    loop__list_init(&vnode->marks);
    memcpy(vnode->name, name, strlen(name) + 1);
    return vnode;
}

/* Closing its descriptor takes it out of the queue. Returns the next entry. */
static struct loop__vnode *free_vnode(const struct loop__notifier *notifier,
                                      struct loop__vnode *vnode) {
    struct loop__vnode *next = vnode->next;
    loop__close_descriptor(&vnode->fd);
    loop__deallocate(notifier->allocator, vnode);
    return next;
}

static void free_with_entries(const struct loop__notifier *notifier, struct loop__vnode *vnode) {
    while (vnode->entries) vnode->entries = free_vnode(notifier, vnode->entries);
    free_vnode(notifier, vnode);
}

static int add_to_queue(const struct loop__notifier *notifier, struct loop__vnode *vnode,
                        unsigned notes) {
    if (!(notes & ~vnode->notes)) return 0;
    struct kevent change;
    EV_SET(&change, (uintptr_t)vnode->fd, EVFILT_VNODE, EV_ADD | EV_CLEAR, vnode->notes | notes, 0,
           vnode);
    if (kevent(notifier->fd, &change, 1, NULL, 0, NULL) < 0) return -errno;
    vnode->notes |= notes;
    return 0;
}

/* ---- A directory's entries ---- */

static void report(struct loop__notifier *notifier, const struct loop__vnode *vnode, int change) {
    const char *name = vnode->use == AS_ENTRY ? vnode->name : NULL;
    notifier->report(notifier, vnode->mark,
                     (struct loop__path_event){change, name, vnode->is_directory});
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
    return add_to_queue(notifier, entry, type == LOOP_FILE_REGULAR ? CHANGES : NOTE_ATTRIB);
}

/* Drops the entries at *place that come before `name`, or all of them. */
static void drop_before(struct loop__notifier *notifier, struct loop__vnode **place,
                        const char *name) {
    while (*place && (!name || strcmp((*place)->name, name) < 0)) {
        report(notifier, *place, LOOP_PATH_REMOVED);
        *place = free_vnode(notifier, *place);
    }
}

/* Brings the entries up to date, as far as it can. Returns the last error. The first listing
 * reports nothing. */
static int relist(struct loop__notifier *notifier, struct loop__vnode *directory, bool is_first) {
    loop_path_entry *listed = NULL;
    const int64_t count = loop__disk_list(directory->fd, ".", LOOP__LIST_ALL, &listed);
    if (count < 0 && count != -ENOENT) return (int)count;

    int result = 0;
    struct loop__vnode **place = &directory->entries;
    for (int64_t i = 0; i < count; i++) {
        drop_before(notifier, place, listed[i].name);
        const bool known = *place && strcmp((*place)->name, listed[i].name) == 0;
        if (!known || (*place)->inode != listed[i].inode) {
            if (known) *place = free_vnode(notifier, *place);
            struct loop__vnode *entry =
                new_vnode(notifier, AS_ENTRY, directory->mark, listed[i].name);
            const int opened =
                entry ? open_entry(notifier, directory, entry, listed[i].type) : -ENOMEM;
            if (opened < 0) result = opened;
            if (!entry) continue;
            entry->is_directory = listed[i].type == LOOP_FILE_DIRECTORY;
            entry->inode = listed[i].inode;
            entry->next = *place;
            *place = entry;
            if (!is_first) report(notifier, entry, LOOP_PATH_CREATED);
        }
        place = &(*place)->next;
    }
    drop_before(notifier, place, NULL);
    free(listed);
    return result;
}

/* ---- Marks ---- */

/* A file that is held open keeps its inode to itself. */
static bool is_same(const struct loop__vnode *vnode, const struct stat *status) {
    return status->st_ino == vnode->inode && (uint64_t)status->st_dev == vnode->device;
}

/* Only a regular file or a directory is opened. Of any other, only its directory has events. */
static int open_marked(struct loop__vnode *vnode, const char *path, int flags,
                       struct stat *status) {
    if (S_ISREG(status->st_mode) || S_ISDIR(status->st_mode)) {
        const int fd = loop__disk_open(AT_FDCWD, path, O_EVTONLY | flags, 0);
        if (fd < 0) return fd == -EMLINK ? -ENOTDIR : fd; /* FreeBSD's error for a link */
        vnode->fd = fd;
        if (fstat(fd, status) < 0) return -errno;
    }
    vnode->is_directory = S_ISDIR(status->st_mode);
    vnode->device = (uint64_t)status->st_dev;
    vnode->inode = status->st_ino;
    return 0;
}

static struct loop__vnode *find_waypoint(const struct loop__notifier *notifier,
                                         const struct stat *status) {
    for (struct loop__entry *entry = loop__table_find(&notifier->table, status->st_ino); entry;
         entry = entry->next) {
        struct loop__vnode *vnode = LOOP__CONTAINER_OF(entry, struct loop__vnode, by_inode);
        if (is_same(vnode, status)) return vnode;
    }
    return NULL;
}

/* Makes the vnode ready for the mark, and opens it if it is new. */
static int prepare(struct loop__notifier *notifier, struct loop__vnode *vnode,
                   const struct loop__mark *mark, const char *path, struct stat *status) {
    const int flags = mark->role == LOOP__ON_TARGET ? 0 : O_DIRECTORY | O_NOFOLLOW;
    int result = vnode->fd < 0 ? open_marked(vnode, path, flags, status) : 0;
    if (result < 0 || vnode->fd < 0) return result;
    const unsigned for_waypoint =
        mark->role == LOOP__ON_PARENT ? DEPARTURES | NOTE_WRITE : DEPARTURES;
    result = add_to_queue(notifier, vnode,
                          vnode->use == AS_WAYPOINT ? for_waypoint : CHANGES | INVALIDATIONS);
    return result == 0 && vnode->use == AS_TARGET && vnode->is_directory
               ? relist(notifier, vnode, true)
               : result;
}

int loop__mark_place(struct loop__notifier *notifier, struct loop__mark *mark, const char *path) {
    struct stat status;
    if ((mark->role == LOOP__ON_TARGET ? stat(path, &status) : lstat(path, &status)) < 0)
        return -errno;
    if (mark->role != LOOP__ON_TARGET && !S_ISDIR(status.st_mode)) return -ENOTDIR;
    if (mark->placed && is_same(mark->vnode, &status)) return 0;

    const enum use use = loop__is_waypoint(mark) ? AS_WAYPOINT : AS_TARGET;
    struct loop__vnode *shared = use == AS_WAYPOINT ? find_waypoint(notifier, &status) : NULL;
    struct loop__vnode *vnode =
        shared ? shared : new_vnode(notifier, use, use == AS_TARGET ? mark : NULL, "");
    if (!vnode) return -ENOMEM;
    const int result = prepare(notifier, vnode, mark, path, &status);
    if (result < 0) {
        if (!shared) free_with_entries(notifier, vnode);
        return result;
    }
    if (use == AS_WAYPOINT && !shared) {
        vnode->by_inode.key = vnode->inode;
        loop__table_add(&notifier->table, notifier->allocator, &vnode->by_inode);
    }
    loop__mark_remove(notifier, mark);
    mark->placed = true;
    mark->vnode = vnode;
    loop__list_append(&vnode->marks, &mark->sibling);
    return 1;
}

void loop__mark_remove(struct loop__notifier *notifier, struct loop__mark *mark) {
    if (!mark->placed) return;
    mark->placed = false;
    loop__list_cut(&mark->sibling);
    if (!loop__list_empty(&mark->vnode->marks)) return;
    if (mark->vnode->use == AS_WAYPOINT)
        loop__table_remove(&notifier->table, &mark->vnode->by_inode);
    free_with_entries(notifier, mark->vnode);
}

/* ---- Events ---- */

static void dispatch_to_waypoints(struct loop__notifier *notifier, struct loop__vnode *vnode,
                                  unsigned notes) {
    for (struct loop__link *link = vnode->marks.next; link != &vnode->marks; link = link->next) {
        struct loop__mark *mark = LOOP__CONTAINER_OF(link, struct loop__mark, sibling);
        if (mark->role == LOOP__ON_ANCESTOR && !(notes & DEPARTURES)) continue;
        notifier->report(notifier, mark,
                         (struct loop__path_event){.change = LOOP__PATH_INVALIDATED});
    }
}

static void dispatch_to_target(struct loop__notifier *notifier, struct loop__vnode *vnode,
                               unsigned notes) {
    if (notes & INVALIDATIONS) report(notifier, vnode, LOOP__PATH_INVALIDATED);
    if (notes & (vnode->is_directory ? NOTE_ATTRIB : CHANGES))
        report(notifier, vnode, LOOP_PATH_CHANGED);
    const int result =
        vnode->is_directory && notes & NOTE_WRITE ? relist(notifier, vnode, false) : 0;
    if (result < 0) report(notifier, vnode, result);
}

/* Entries go first, since listing a directory may free them. */
void loop__notifier_read(struct loop__notifier *notifier) {
    struct kevent *events = (void *)notifier->events;
    const int room = (int)(sizeof notifier->events / sizeof(struct kevent));
    const int count = kevent(notifier->fd, NULL, 0, events, room, &(struct timespec){0});
    for (int i = 0; i < count; i++) {
        const struct loop__vnode *vnode = events[i].udata;
        if (vnode->use != AS_ENTRY) continue;
        report(notifier, vnode, LOOP_PATH_CHANGED);
        events[i].udata = NULL;
    }
    for (int i = 0; i < count; i++) {
        struct loop__vnode *vnode = events[i].udata;
        if (vnode && vnode->use == AS_WAYPOINT)
            dispatch_to_waypoints(notifier, vnode, events[i].fflags);
        if (vnode && vnode->use == AS_TARGET) dispatch_to_target(notifier, vnode, events[i].fflags);
    }
}
