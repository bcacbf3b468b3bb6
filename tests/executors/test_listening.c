/* Connections that begin in a place and are served by the library. */
#include "executors/core/executor.h"
#include "executors/places/listening.h"
#include "tests/harness/session.h"

#include <poll.h>
#include <sys/socket.h>

#define MOST_SERVED 512

static void free_listener(void *listener)
{
    place_listener_free(listener);
}

static struct place_listener *listen_in(cellkeep_executor *executor)
{
    return keep(place_listen(executor->place), free_listener);
}

/* Counts a connection's bytes, and at their end answers with the count. True once it has. */
static bool serve(int fd, size_t *count)
{
    char chunk[64 * KIB];
    ssize_t size;
    while ((size = recv(fd, chunk, sizeof chunk, 0)) > 0)
        *count += (size_t)size;
    if (size < 0)
        return false;
    dprintf(fd, "%zu", *count);
    close(fd);
    return true;
}

/* The code has a function, call(size), that sends that much and returns the answer. */
static const cellkeep_result *run_and_serve(cellkeep_executor *executor,
                                            struct place_listener *listener, const char *code)
{
    const char *whole = format("import socket\n"
                               "def call(size):\n"
                               "    with socket.socket(socket.AF_UNIX) as connection:\n"
                               "        connection.connect('%s')\n"
                               "        connection.sendall(bytes(size))\n"
                               "        connection.shutdown(socket.SHUT_WR)\n"
                               "        return int(connection.makefile().read())\n%s",
                               (char *)keep(place_listener_path(listener), free), code);
    assert_succeeds(cellkeep_executor_begin_execute, executor, new_block(NULL, whole));
    struct pollfd waits[1 + MOST_SERVED] = {{cellkeep_executor_fd(executor), POLLIN}};
    size_t counts[1 + MOST_SERVED] = {0}, used = 1;
    while (executor->operation.type) {
        poll(waits, used, 100);
        cellkeep_executor_dispatch(executor);
        for (int fd; used < COUNT(waits) && (fd = place_listener_accept(listener)) >= 0;)
            waits[used++] = (struct pollfd){fd, POLLIN};
        for (size_t i = 1; i < used; i++)
            if (waits[i].fd >= 0 && serve(waits[i].fd, &counts[i]))
                waits[i].fd = -1;
    }
    loop_ring(&executor->loop);
    return await_result(executor);
}

TEST(a_connection_carries_more_than_a_window_and_is_answered_after_its_end)
{
    cellkeep_executor *executor = create(NULL);
    struct place_listener *listener = listen_in(executor);
    assert_succeeds(cellkeep_executor_start, executor);
    assert_printed(run_and_serve(executor, listener, "print(call(0), call(5_000_000))"),
                   "0 5000000");
}

TEST(more_callers_than_the_bound_are_all_served)
{
    cellkeep_executor *executor = start(NULL);
    const char *code = "from concurrent.futures import ThreadPoolExecutor\n"
                       "with ThreadPoolExecutor(200) as pool:\n"
                       "    print(list(pool.map(call, range(400))) == list(range(400)))";
    assert_printed(run_and_serve(executor, listen_in(executor), code), "True");
}

TEST(it_listens_again_in_a_place_that_has_reopened)
{
    cellkeep_executor *executor = start(NULL);
    struct place_listener *listener = listen_in(executor);
    place_give_up(executor->place);
    assert_ends(run(executor, "pass"), "ok 0 lost");
    assert_printed(run_and_serve(executor, listener, "print(call(1))"), "1");
    cellkeep_executor_stop(executor);
    assert_succeeds(cellkeep_executor_start, executor);
    assert_printed(run_and_serve(executor, listener, "print(call(2))"), "2");
}

TEST_ON(BUNDLED, a_fork_has_its_own_and_outlives_its_source)
{
    cellkeep_executor *source = start(NULL);
    listen_in(source);
    cellkeep_executor *fork = cellkeep_executor_fork(source, NULL);
    assert_non_null(fork);
    struct place_listener *listener = listen_in(keep_executor(fork));
    cellkeep_executor_stop(source);
    assert_printed(run_and_serve(fork, listener, "print(call(300_000))"), "300000");
}
