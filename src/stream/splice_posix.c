/* Only Linux has splice. */
#include "stream/splice.h"

bool loop__can_splice(const struct loop__stream *stream) {
    (void)stream;
    return false;
}

size_t loop__splice(loop_t *loop, struct loop__stream *from, struct loop__stream *to) {
    (void)loop, (void)from, (void)to;
    return 0;
}

void loop__splice_close_pipe(loop_t *loop, struct loop__streams *streams) {
    (void)loop, (void)streams;
}
