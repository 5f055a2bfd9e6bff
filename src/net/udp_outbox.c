/* Packs datagrams into the messages of one system call, and makes that call. */
#include "net/udp.h"

/* Limits on a segmented message. Linux before 5.16 counts the headers against the 64 segments. A
 * message stays a little under 64 KB, since the kernel splits it early if it is larger than that
 * with its headers. */
enum { MOST_SEGMENTS = 64, HEADERS = 48, LARGEST_RUN = 65000 };

static bool can_extend(struct loop__udp *udp, const struct loop__run *run, size_t size,
                       const struct loop__envelope *envelope) {
    const size_t segment = run->segment_size, total = run->size + size;
    if (size == 0 || size > segment || run->size != run->count * segment || total > LARGEST_RUN ||
        total + HEADERS > MOST_SEGMENTS * segment || segment > udp->largest_segment ||
        memcmp(envelope, &run->envelope, sizeof *envelope) != 0) {
        return false;
    }
    if (LOOP__UNLIKELY(!udp->tested_segmenting)) {
        udp->tested_segmenting = true;
        if (!loop__udp_can_segment(udp->watcher->fd)) udp->largest_segment = 0;
    }
    return udp->largest_segment > 0;
}

bool loop__outbox_add(struct loop__udp *udp, const void *data, size_t size,
                      const struct loop__envelope *envelope) {
    struct loop__outbox *outbox = &udp->layer->outbox;
    if (outbox->piece_count == LOOP__OUTBOX_PIECES) return false;
    struct loop__run *run = &outbox->runs[outbox->run_count > 0 ? outbox->run_count - 1 : 0];
    if (outbox->run_count == 0 || !can_extend(udp, run, size, envelope)) {
        if (outbox->run_count == LOOP__UDP_BATCH) return false;
        run = &outbox->runs[outbox->run_count++];
        *run = (struct loop__run){.envelope = *envelope, .segment_size = (uint16_t)size};
    }

    /* The kernel copies one long piece faster than many short ones. */
    struct iovec *next = &outbox->pieces[outbox->piece_count];
    if (run->count > 0 && (const char *)next[-1].iov_base + next[-1].iov_len == data) {
        next[-1].iov_len += size;
    } else {
        *next = (struct iovec){(void *)(size > 0 ? data : ""), size};
        outbox->piece_count++;
        run->piece_count++;
    }
    run->count++;
    run->size = (uint16_t)(run->size + size);
    return true;
}

/* Returns how many datagrams were sent, or the first message's error. */
static int send_runs(const struct loop__udp *udp, struct loop__outbox *outbox) {
    struct iovec *pieces = outbox->pieces;
    for (unsigned i = 0; i < outbox->run_count; i++) {
        struct loop__run *run = &outbox->runs[i];
        struct msghdr *header = &outbox->messages[i].header;
        *header = (struct msghdr){.msg_name = run->envelope.peer_size ? &run->envelope.peer : NULL,
                                  .msg_namelen = run->envelope.peer_size,
                                  .msg_iov = pieces,
                                  .msg_iovlen = run->piece_count,
                                  .msg_control = &outbox->controls[i]};
        pieces += run->piece_count;
        loop__udp_write_control(udp, header, &run->envelope);
        if (run->count > 1) loop__udp_write_segment_size(header, run->segment_size);
        if (header->msg_controllen == 0) header->msg_control = NULL;
    }

    /* sendto is the cheaper call, where it will do. */
    const struct msghdr *first = &outbox->messages[0].header;
    if (outbox->run_count == 1 && !first->msg_control) {
        const ssize_t sent =
            sendto(udp->watcher->fd, outbox->pieces->iov_base, outbox->pieces->iov_len,
                   MSG_NOSIGNAL, (const struct sockaddr *)first->msg_name, first->msg_namelen);
        return sent < 0 ? -errno : 1;
    }
    const int sent = loop__send_messages(udp->watcher->fd, outbox->messages, outbox->run_count);
    int count = 0;
    for (int i = 0; i < sent; i++) count += outbox->runs[i].count;
    return sent < 0 ? sent : count;
}

/* The kernel has refused the first run. Segments that exceed the path's MTU are EMSGSIZE, or EINVAL
 * before Linux 6.14. A route that cannot segment, such as one through IPsec, is EIO. But EINVAL and
 * EMSGSIZE may also be the datagram's own fault, so offload is blamed only if it can go alone. */
static LOOP__COLD int send_first_alone(struct loop__udp *udp, struct loop__outbox *outbox,
                                       int refusal) {
    struct loop__run *run = &outbox->runs[0];
    outbox->run_count = run->count = run->piece_count = 1;
    outbox->pieces[0].iov_len = run->segment_size;
    const int result = send_runs(udp, outbox);
    if (result > 0) udp->largest_segment = refusal == -EIO ? 0 : (uint16_t)(run->segment_size - 1);
    return result;
}

int loop__outbox_send(struct loop__udp *udp) {
    struct loop__outbox *outbox = &udp->layer->outbox;
    int result = send_runs(udp, outbox);
    if ((result == -EIO || result == -EINVAL || result == -EMSGSIZE) && outbox->runs[0].count > 1) {
        result = send_first_alone(udp, outbox, result);
    }
    outbox->run_count = outbox->piece_count = 0;
    return result == -EINTR ? -EAGAIN : result;
}
