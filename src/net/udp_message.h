/* The forms that a datagram takes between the program and the kernel, and the system calls. */
#ifndef LOOP_UDP_MESSAGE_H
#define LOOP_UDP_MESSAGE_H

#include "net/system.h"

#include <loop/udp.h>

struct loop__udp;

/* How many messages go to or come from the kernel in one call. With offload, a message holds a run
 * of datagrams with the same envelope and the same size, except that the last may be shorter. */
enum { LOOP__UDP_BATCH = 32 };

/* Everything about a datagram but its data. It has no padding, so memcmp can compare two. */
struct loop__envelope {
    struct sockaddr_in6 peer; /* or a sockaddr_in */
    struct in6_addr source;
    uint16_t peer_size; /* 0 when sending on a connected socket */
    uint16_t tos;
};

/* Has the layout of Linux's mmsghdr. */
struct loop__message {
    struct msghdr header;
    unsigned size; /* of what was received */
};

/* Room for a message's control messages, with some to spare for any that the program has enabled.
 */
struct loop__control {
    _Alignas(struct cmsghdr) char bytes[256];
};

/* ---- udp_control.c ---- */

/* Sets the datagram's source and TOS from a received message. Returns the size of the datagrams in
 * the message if it holds several, and otherwise 0. */
size_t loop__udp_read_control(const struct msghdr *header, loop_datagram *datagram);

/* Adds control messages for the envelope's source and TOS. */
void loop__udp_write_control(const struct loop__udp *udp, struct msghdr *header,
                             const struct loop__envelope *envelope);

/* Adds one control message. `msg_control` must point to a loop__control. */
void loop__udp_attach(struct msghdr *header, int level, int type, const void *value, size_t size);

/* Copies the value out of a control message, if that has this level, type and size. */
static inline bool loop__udp_extract(const struct cmsghdr *message, int level, int type,
                                     void *value, size_t size) {
    if (message->cmsg_level != level || message->cmsg_type != type ||
        message->cmsg_len != CMSG_LEN(size)) {
        return false;
    }
    memcpy(value, (const char *)message + CMSG_LEN(0), size);
    return true;
}

/* ---- udp_linux.c or udp_posix.c ---- */

/* Sets the options that make this system's sockets behave as the manual says. */
void loop__udp_set_defaults(int fd, int family, bool connected);

int loop__udp_forbid_fragments(int fd, int family);

/* Makes the kernel report the local address at which each datagram arrived. */
int loop__udp_ask_for_sources(int fd, int family);

/* Reads a control message that only this system has, and ignores any other. */
void loop__udp_read_system_control(const struct cmsghdr *message, struct in6_addr *source,
                                   size_t *segment_size);

void loop__udp_write_ipv4_source(const struct loop__udp *udp, struct msghdr *header,
                                 struct in_addr source);

/* Whether the kernel can split a message from this socket into datagrams. */
bool loop__udp_can_segment(int fd);
void loop__udp_write_segment_size(struct msghdr *header, uint16_t size);

/* Allows or forbids receiving several datagrams in one message. Returns whether that worked. */
bool loop__udp_set_coalescing(int fd, bool on);

/* Both return how many messages they transferred, which is at least 1, or an error. */
int loop__receive_messages(struct loop__udp *udp, struct loop__message *messages, unsigned count);
int loop__send_messages(int fd, struct loop__message *messages, unsigned count);

#endif
