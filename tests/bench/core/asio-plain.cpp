// The task workloads on Asio as it is usually written: a concurrency hint of 1, and nothing more.
#include <asio/io_context.hpp>
#include <asio/post.hpp>

#include "workloads/tasks.h"

static asio::io_context context(1);

void open_loop() {}

void open_tasks(size_t) {}

void run_loop() {
    context.restart();
    context.run();
}

void queue_task(size_t) {
    asio::post(context, [] { calls++; });
}

void queue_link() {
    asio::post(context, [] { link_ran(); });
}
