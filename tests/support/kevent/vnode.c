/* EVFILT_VNODE. A queue has one inotify, whose events fire the notes, each through a counter of its
 * own. The queue can therefore be readable and then give no event. */
#include "simulation.h"

#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    KNOWN_NOTES = NOTE_DELETE | NOTE_WRITE | NOTE_EXTEND | NOTE_ATTRIB | NOTE_LINK | NOTE_RENAME |
                  NOTE_REVOKE,
    ENTRY_EVENTS = IN_CREATE | IN_DELETE | IN_MOVE,
};

int start_following_files(struct queue *queue, int set) {
    if (queue->inotify) return 0;
    int fd = above_standard_streams(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    if (fd < 0) return ENOMEM;
    queue->inotify = fd;
    struct epoll_event entry = {.events = EPOLLIN, .data.u64 = (uint64_t)fd * BUCKETS};
    return epoll_ctl(set, EPOLL_CTL_ADD, fd, &entry) < 0 ? errno : 0;
}

static int add_watch(const struct note *note, const char *suffix) {
    char path[64];
    snprintf(path, sizeof path, "/proc/self/fd/%d%s", (int)note->wanted.ident, suffix);
    uint32_t content = S_ISDIR(note->mode) ? ENTRY_EVENTS : IN_MODIFY;
    return inotify_add_watch(note->queue->inotify, path, content | IN_ATTRIB | IN_MOVE_SELF);
}

static void drop_watch_if_unused(const struct queue *queue, int watch) {
    for (size_t i = 0; i < BUCKETS; i++)
        for (const struct note *note = queue->buckets[i]; note; note = note->next)
            if (note->vnode.watch == watch || note->vnode.parent_watch == watch) return;
    inotify_rm_watch(queue->inotify, watch);
}

/* While a directory is open, Linux tells only its parent that it has been removed. */
static void watch_parent(struct note *note) {
    if (S_ISDIR(note->mode)) note->vnode.parent_watch = add_watch(note, "/..");
}

int attach_vnode(struct note *note) {
    struct stat status;
    if (note->wanted.fflags & ~(unsigned)KNOWN_NOTES) return EINVAL;
    if (fstat((int)note->wanted.ident, &status) < 0) return errno;
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return EINVAL;
    int error = own_source(note, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (error) return error;

    follow_files(note->queue); /* what has happened so far is not reported to this note */
    note->mode = status.st_mode;
    note->vnode = (struct vnode){
        .watch = add_watch(note, ""), .size = status.st_size, .links = status.st_nlink};
    if (note->vnode.watch < 0) return ENOMEM;
    watch_parent(note);
    return 0;
}

void detach_vnode(const struct note *note) {
    drop_watch_if_unused(note->queue, note->vnode.watch);
    if (note->vnode.parent_watch > 0) drop_watch_if_unused(note->queue, note->vnode.parent_watch);
}

/* Truncation is a change of attributes, not a write. A write may have followed it, though. */
static unsigned content_notes(struct vnode *vnode, off_t size) {
    off_t before = vnode->size;
    vnode->size = size;
    if (size > before) return NOTE_WRITE | NOTE_EXTEND;
    if (size == 0) return NOTE_ATTRIB;
    return size < before ? NOTE_ATTRIB | NOTE_WRITE : NOTE_WRITE;
}

/* Linux reports a change in the count of links as one of attributes. */
static unsigned attribute_notes(struct vnode *vnode, nlink_t links) {
    nlink_t before = vnode->links;
    vnode->links = links;
    if (links == before) return NOTE_ATTRIB;
    return links < before ? NOTE_DELETE : NOTE_LINK;
}

static unsigned file_notes(struct vnode *vnode, uint32_t mask, const struct stat *status) {
    return (mask & IN_MODIFY ? content_notes(vnode, status->st_size) : 0) |
           (mask & IN_ATTRIB ? attribute_notes(vnode, status->st_nlink) : 0);
}

/* A directory reports changes to its entries, but not changes to the files that they name. */
static unsigned directory_notes(uint32_t mask, bool about_entry) {
    if (!(mask & ENTRY_EVENTS)) return mask & IN_ATTRIB && !about_entry ? NOTE_ATTRIB : 0;
    return mask & IN_ISDIR && mask & (IN_CREATE | IN_DELETE) ? NOTE_WRITE | NOTE_LINK : NOTE_WRITE;
}

/* A kqueue loses nothing, so after an overflow every note takes it that its file was changed. */
static void tell_note(struct note *note, const struct inotify_event *event) {
    struct vnode *vnode = &note->vnode;
    bool overflowed = event->mask & IN_Q_OVERFLOW;
    bool is_own = overflowed || event->wd == vnode->watch;
    struct stat status;
    if (!is_own && event->wd != vnode->parent_watch) return;
    if (fstat((int)note->wanted.ident, &status) < 0) return;

    uint32_t mask = overflowed ? IN_MODIFY | IN_ATTRIB | IN_CREATE : is_own ? event->mask : 0;
    unsigned notes = S_ISDIR(note->mode) ? directory_notes(mask, event->len > 0)
                                         : file_notes(vnode, mask, &status);
    if (S_ISDIR(note->mode) && status.st_nlink == 0 && vnode->links > 0)
        notes |= attribute_notes(vnode, 0);
    if (mask & IN_MOVE_SELF) {
        notes |= NOTE_RENAME;
        watch_parent(note);
    }
    vnode->fired |= notes & note->wanted.fflags;
    if (vnode->fired) eventfd_write(note->source, 1);
}

static void tell_notes(const struct queue *queue, const struct inotify_event *event) {
    for (size_t i = 0; i < BUCKETS; i++)
        for (struct note *note = queue->buckets[i]; note; note = note->next)
            if (note->filter->id == EVFILT_VNODE) tell_note(note, event);
}

void follow_files(struct queue *queue) {
    _Alignas(struct inotify_event) char bytes[4096];
    for (ssize_t size; queue->inotify && (size = read(queue->inotify, bytes, sizeof bytes)) > 0;) {
        for (const char *next = bytes; next < bytes + size;) {
            const struct inotify_event *event = (const void *)next;
            tell_notes(queue, event);
            next += sizeof *event + event->len;
        }
    }
}

bool collect_vnode(struct note *note, uint32_t ready, struct kevent *event) {
    event->fflags = note->vnode.fired;
    if (note->wanted.flags & EV_CLEAR) {
        eventfd_t count;
        eventfd_read(note->source, &count);
        note->vnode.fired = 0;
    }
    return ready & EPOLLIN;
}
