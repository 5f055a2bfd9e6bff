/* The loads. Each starts a server, drives it from the other processor, and checks every reply.
 *
 * They report the server's processor time an operation as "server_ns", the latency of an exchange
 * as "p99_us" and "p999_us", and the server's peak resident memory as "peak_kb". */
#ifndef LOAD_H
#define LOAD_H

#include "server.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { MESSAGE_SIZE = 64, BULK_SIZE = 16 << 20 };

/* The reply to each line of a pipeline, and to each BULK_SIZE bytes of a transfer. */
#define RECEIPT "+OK\r\n"

/* A proxy's idle timeout, and the period of the timers under load. */
enum { TIMEOUT_MS = 60000 };

/* Returns the bytes that the loads send and expect. */
char *make_message(size_t size);

/* Messages of this size, on 100 connections or, above 64 KB, on four. */
void load_echo(server_fn *serve, size_t size);

/* Writes a message of this size to each of 100 connections, and then reads the echoes. */
void load_lockstep(server_fn *serve, size_t size);

/* This many lines at once, on each of 100 connections. */
void load_pipeline(server_fn *serve, size_t depth);

/* One connection that only sends. An operation is a megabyte. */
void load_bulk(server_fn *serve);

/* A new connection for each message. Either the client closes it or the server does. */
void load_connections(server_fn *serve, bool server_closes);

/* Has one exchange on each connection, and reports the memory that each leaves as "bytes". */
void load_idle(server_fn *serve, size_t count);

/* Messages on each connection in turn, 100 at a time, which the load echoes behind the proxy. It
 * makes fewer connections if the descriptor limit is not twice their number. */
void load_proxy(server_fn *serve, size_t count);

/* Messages of this size through a proxy, on `count` connections. Each gets a short reply. */
void load_relay(server_fn *serve, size_t size, size_t count);

/* Requests of one byte on four connections. Each gets a message of this size. */
void load_download(server_fn *serve, size_t size);

/* A request of one byte on each of `count` connections, which never read the reply. */
void load_stalled(server_fn *serve, size_t count);

/* Some of the clients send a message each, and all receive every one. An operation is a delivery.
 */
void load_broadcast(server_fn *serve, size_t publishers, size_t count);

/* Echoes, from a server that has this many timers. */
void load_timers(server_fn *serve, size_t count);

/* wrk, with 100 connections. */
void load_http(server_fn *serve, size_t threads);

#ifdef __cplusplus
}
#endif

#endif
