/* Publish and subscribe. Each call writes its own replies, except channels_forget. */
#ifndef KV_CHANNELS_H
#define KV_CHANNELS_H

#include "reply.h"

void channels_subscribe(struct client *client, struct bytes name);
void channels_unsubscribe(struct client *client, struct bytes name);
void channels_unsubscribe_all(struct client *client);
void channels_publish(const struct client *client, struct bytes name, struct bytes message);

/* Ends the subscriptions of a client that has left. */
void channels_forget(struct client *client);

#endif
