/* Publish and subscribe. A channel exists while it has a subscriber. */
#include "channels.h"

#include <search.h>
#include <stdlib.h>

struct channel {
    struct bytes name;
    struct shared *shared_name; /* it holds the bytes of `name` */
    struct subscription *first;
};

/* It is in its client's tree, and in its channel's list. */
struct subscription {
    struct bytes name;
    struct channel *channel;
    const struct client *client;
    struct subscription *previous, *next;
};

static void *channels; /* a tsearch tree */

static void *find(void *const *tree, struct bytes name) {
    void *const *node = tfind(&name, tree, bytes_compare);
    return node ? *node : NULL;
}

static struct channel *open_channel(struct bytes name) {
    struct channel *channel = find(&channels, name);
    if (channel) return channel;
    struct shared *copy = shared_new(name);
    channel = copy ? malloc(sizeof *channel) : NULL;
    if (channel) {
        *channel = (struct channel){.name = {copy->data, copy->size}, .shared_name = copy};
        if (tsearch(channel, &channels, bytes_compare)) return channel;
    }
    shared_release(copy);
    free(channel);
    return NULL;
}

static void close_if_unused(struct channel *channel) {
    if (channel->first) return;
    tdelete(channel, &channels, bytes_compare);
    shared_release(channel->shared_name);
    free(channel);
}

static bool join(struct client *client, struct bytes name) {
    struct channel *channel = open_channel(name);
    if (!channel) return false;
    struct subscription *added = malloc(sizeof *added);
    if (added) *added = (struct subscription){channel->name, channel, client, NULL, channel->first};
    if (!added || !tsearch(added, &client->subscriptions, bytes_compare)) {
        free(added);
        close_if_unused(channel);
        return false;
    }
    if (channel->first) channel->first->previous = added;
    channel->first = added;
    client->subscription_count++;
    return true;
}

static void leave(struct client *client, struct subscription *subscription) {
    tdelete(subscription, &client->subscriptions, bytes_compare);
    struct subscription *previous = subscription->previous;
    *(previous ? &previous->next : &subscription->channel->first) = subscription->next;
    if (subscription->next) subscription->next->previous = previous;
    client->subscription_count--;
    close_if_unused(subscription->channel);
    free(subscription);
}

void channels_forget(struct client *client) {
    while (client->subscriptions) leave(client, *(struct subscription **)client->subscriptions);
}

void channels_subscribe(struct client *client, struct bytes name) {
    if (!find(&client->subscriptions, name) && !join(client, name)) {
        reply_error(client, "out of memory");
        return;
    }
    /* What several clients publish in one turn then reaches this one in a single system call. */
    loop_stream_batch_writes(client->loop, client->stream, true);
    reply(client, "*3\r\n$9\r\nsubscribe\r\n");
    reply_bytes(client, name);
    reply_integer(client, (int64_t)client->subscription_count);
}

/* The name may be the channel's own, so it is written before the channel can be freed. */
void channels_unsubscribe(struct client *client, struct bytes name) {
    reply(client, "*3\r\n$11\r\nunsubscribe\r\n");
    reply_bytes(client, name);
    struct subscription *subscription = find(&client->subscriptions, name);
    if (subscription) leave(client, subscription);
    reply_integer(client, (int64_t)client->subscription_count);
}

void channels_unsubscribe_all(struct client *client) {
    if (!client->subscriptions) reply(client, "*3\r\n$11\r\nunsubscribe\r\n$-1\r\n:0\r\n");
    while (client->subscriptions)
        channels_unsubscribe(client, (*(struct subscription **)client->subscriptions)->name);
}

/* All the subscribers' streams share one copy of the message. */
void channels_publish(const struct client *client, struct bytes name, struct bytes message) {
    const struct channel *channel = find(&channels, name);
    struct shared *copy = channel ? shared_new(message) : NULL;
    if (channel && !copy) {
        reply_error(client, "out of memory");
        return;
    }
    int64_t receivers = 0;
    for (const struct subscription *to = channel ? channel->first : NULL; to; to = to->next) {
        reply(to->client, "*3\r\n$7\r\nmessage\r\n");
        reply_shared(to->client, channel->shared_name);
        if (reply_shared(to->client, copy) == 0) receivers++;
    }
    shared_release(copy);
    reply_integer(client, receivers);
}
