// The task workloads on Asio as it is usually written: a concurrency hint of 1, and nothing more.
#include <asio/io_context.hpp>
#include <asio/post.hpp>

#include "workloads/tasks.h"

static asio::io_context context(1);

static void open_loop() {}

static void open_tasks(size_t) {}

static void run_loop() {
    context.restart();
    context.run();
}

static void queue_task(size_t) {
    asio::post(context, [] { calls++; });
}

static void queue_link() {
    asio::post(context, [] { link_ran(); });
}
