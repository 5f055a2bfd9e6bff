/* Looking at input in the stream's own buffer, and consuming it. */
#include "stream/stream.h"

/* Finds a stream whose input no reader or callback is using. */
static inline int find_unread(loop_t *loop, loop_id id, struct loop__stream **stream) {
    const int result = loop__stream_find(loop, id, stream);
    if (result < 0) return result;
    return (*stream)->input.lent ? -EBUSY : loop__reader_refusal(*stream);
}

int64_t loop_peek(loop_t *loop, loop_id stream, const char **data) {
    if (!data) return -EINVAL;
    *data = "";
    struct loop__stream *found = NULL;
    const int result = find_unread(loop, stream, &found);
    if (result < 0) return result;
    if (found->input.buffer) *data = loop__buffer_data(found->input.buffer);
    return (int64_t)loop__buffer_size(found->input.buffer);
}

int loop_consume(loop_t *loop, loop_id stream, size_t size) {
    struct loop__stream *found = NULL;
    const int result = find_unread(loop, stream, &found);
    if (result < 0) return result;
    if (size > loop__buffer_size(found->input.buffer)) return -EINVAL;
    if (size > 0) loop__buffer_consume(loop__buffers_of(loop), &found->input.buffer, size);
    return 0;
}
