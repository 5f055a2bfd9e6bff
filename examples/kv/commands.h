/* The commands. */
#ifndef KV_COMMANDS_H
#define KV_COMMANDS_H

#include "reply.h"

/* Runs the command that the first word names, and writes its reply. It may close the stream. */
void command_run(struct client *client, const struct bytes *words, size_t count);

#endif
