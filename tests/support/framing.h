/* A small filter that needs no other library. It has a handshake, a closing message, and a ping
 * that it must answer while reading.
 *
 * A frame is a type, a length of two bytes and the payload, each byte of which has its case bit
 * flipped. So "hello" travels as "D\0\5HELLO". */
#ifndef TEST_FRAMING_H
#define TEST_FRAMING_H

#include <loop/filter.h>

enum { FRAME_HEADER_SIZE = 3 };
enum frame_type {
    HELLO_FRAME = 'H',
    DATA_FRAME = 'D',
    PING_FRAME = '?',
    PONG_FRAME = '!',
    END_FRAME = 'E'
};

/* It starts zeroed, but for `greets`. */
struct framing {
    bool greets; /* each side sends a hello, and waits for the other's */
    bool has_greeted;
    int releases;
    unsigned char header[FRAME_HEADER_SIZE];
    size_t header_size; /* how much of it has arrived */
    size_t left;        /* of the payload */
};

extern const loop_filter framing_filter;

/* Works as loop_filter_receive does. */
typedef int64_t framing_source_fn(void *source, void *buffer, size_t size);

/* For a peer that is not a stream. It works as the filter's `read` does, and ignores pings. */
int64_t framing_decode(struct framing *framing, framing_source_fn *receive, void *source,
                       void *buffer, size_t size);

/* Writes one frame, and returns its size. */
size_t framing_encode(char *frame, enum frame_type type, const void *data, size_t size);

#endif
