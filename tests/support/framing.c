/* A small filter for tests. */
#include "support/framing.h"

#include <errno.h>

/* What `decode` returns for a frame that holds no data. */
enum { GOT_HELLO = -100000, GOT_PING };

static void flip(char *to, const char *from, size_t size) {
    for (size_t i = 0; i < size; i++) to[i] = (char)(from[i] ^ ('a' - 'A'));
}

size_t framing_encode(char *frame, enum frame_type type, const void *data, size_t size) {
    frame[0] = (char)type;
    frame[1] = (char)(size >> 8);
    frame[2] = (char)size;
    flip(frame + FRAME_HEADER_SIZE, data, size);
    return FRAME_HEADER_SIZE + size;
}

static int64_t decode(struct framing *framing, framing_source_fn *receive, void *source,
                      void *buffer, size_t size) {
    while (framing->left == 0) {
        const int64_t count = receive(source, framing->header + framing->header_size,
                                      FRAME_HEADER_SIZE - framing->header_size);
        if (count <= 0) return count == 0 ? -LOOP_ETRUNCATED : count;
        framing->header_size = (framing->header_size + (size_t)count) % FRAME_HEADER_SIZE;
        if (framing->header_size > 0) continue;

        const unsigned char type = framing->header[0];
        if (type == HELLO_FRAME) return GOT_HELLO;
        if (type == PING_FRAME) return GOT_PING;
        if (type == END_FRAME) return 0;
        if (size == 0 || (type != DATA_FRAME && type != PONG_FRAME)) return -EBADMSG;
        framing->left = (size_t)framing->header[1] << 8 | framing->header[2];
    }
    const int64_t count = receive(source, buffer, size < framing->left ? size : framing->left);
    if (count <= 0) return count == 0 ? -LOOP_ETRUNCATED : count;
    framing->left -= (size_t)count;
    flip(buffer, buffer, (size_t)count);
    return count;
}

int64_t framing_decode(struct framing *framing, framing_source_fn *receive, void *source,
                       void *buffer, size_t size) {
    int64_t result = 0;
    do result = decode(framing, receive, source, buffer, size);
    while (result == GOT_HELLO || result == GOT_PING);
    return result;
}

/* ---- As a filter ---- */

static int64_t receive_below(void *link, void *buffer, size_t size) {
    return loop_filter_receive(link, buffer, size);
}

static int send_frame(loop_filter_link *link, enum frame_type type, const void *data, size_t size) {
    static _Thread_local char frame[FRAME_HEADER_SIZE + LOOP_FILTER_CHUNK];
    return loop_filter_send(link, frame, framing_encode(frame, type, data, size));
}

static int shake_hands(loop_filter_link *link, void *state) {
    struct framing *framing = state;
    if (!framing->greets) return 0;
    const int sent = framing->has_greeted ? 0 : send_frame(link, HELLO_FRAME, "", 0);
    if (sent < 0) return sent;
    framing->has_greeted = true;
    const int64_t result = decode(framing, receive_below, link, NULL, 0);
    if (result == GOT_HELLO) return 0;
    return result == 0 || result == GOT_PING ? -EBADMSG : (int)result;
}

static int64_t read_frames(loop_filter_link *link, void *state, void *buffer, size_t size) {
    for (;;) {
        const int64_t result = decode(state, receive_below, link, buffer, size);
        if (result != GOT_PING) return result == GOT_HELLO ? -EBADMSG : result;
        const int sent = send_frame(link, PONG_FRAME, "", 0);
        if (sent < 0) return sent;
    }
}

static int write_frame(loop_filter_link *link, void *state, const void *data, size_t size) {
    (void)state;
    return send_frame(link, DATA_FRAME, data, size);
}

static int end_frames(loop_filter_link *link, void *state) {
    (void)state;
    return send_frame(link, END_FRAME, "", 0);
}

static bool is_within_frame(void *state) {
    const struct framing *framing = state;
    return framing->header_size > 0 || framing->left > 0;
}

static void release(void *state) {
    ((struct framing *)state)->releases++;
}

const loop_filter framing_filter = {.name = "framing",
                                    .handshake = shake_hands,
                                    .read = read_frames,
                                    .write = write_frame,
                                    .end = end_frames,
                                    .holds_input = is_within_frame,
                                    .release = release};
