/* The life of the way out: between blocks, in forks, after a loss, and at the end. The test itself
 * is the server. tests/network has the rest. */
#include "executors/core/executor.h"
#include "tests/harness/session.h"

#include <netinet/in.h>
#include <poll.h>

#define REFUSED                                                                                    \
    "import urllib.request as r\ntry: r.urlopen('http://other.test')\nexcept OSError: pass"

static int server, port;

static void close_kept(void *fd)
{
    close_descriptor(fd);
}

static const char *const *allowing_server(void)
{
    static const char *settings[3];
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    keep(&server, close_kept);
    assert_int_equal(bind(server, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(server, 1), 0);
    getsockname(server, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    port = ntohs(address.sin_port);
    settings[0] = format("allow-host=127.0.0.1:%d", port);
    /* The options know nothing of that place. */
    settings[1] = profile_has(UNSHARED) ? "docker=on" : NULL;
    return settings;
}

/* Starts a thread in the kernel that connects, reads to the end, and answers with the count. */
static void begin_download(cellkeep_executor *executor)
{
    assert_runs(executor, format("import socket, threading\n"
                                 "def download():\n"
                                 "    with socket.create_connection(('127.0.0.1', %d)) as link:\n"
                                 "        link.sendall(b'%%d' %% len(link.makefile('rb').read()))\n"
                                 "threading.Thread(target=download, daemon=True).start()",
                                 port));
}

static int await_connection(void)
{
    REQUIRE(poll(&(struct pollfd){server, POLLIN}, 1, (int)(1000 * PATIENCE)) == 1, "nobody calls");
    return accept4(server, NULL, NULL, SOCK_CLOEXEC);
}

/* Nobody dispatches meanwhile. */
static void serve_download(void)
{
    AUTO_CLOSE int fd = await_connection();
    const char *content = repeat("0123456789", 500000);
    assert_int_equal(send(fd, content, strlen(content), MSG_NOSIGNAL), strlen(content));
    shutdown(fd, SHUT_WR);
    char answer[16] = "";
    recv(fd, answer, sizeof answer - 1, MSG_WAITALL);
    assert_text(answer, "5000000");
}

TEST(a_download_goes_on_between_blocks_and_again_in_a_new_place)
{
    cellkeep_executor *executor = start(allowing_server());
    begin_download(executor);
    serve_download();
    place_give_up(executor->place);
    assert_ends(run(executor, "pass"), "ok 0 lost");
    begin_download(executor);
    serve_download();
}

TEST(a_stop_ends_the_connections)
{
    cellkeep_executor *executor = start(allowing_server());
    begin_download(executor);
    AUTO_CLOSE int fd = await_connection();
    cellkeep_executor_stop(executor);
    WAIT_FOR(send(fd, "x", 1, MSG_NOSIGNAL | MSG_DONTWAIT) < 0, PATIENCE, "it is still open");
}

TEST(a_fork_keeps_the_hosts_and_is_not_told_of_what_was_refused_while_it_was_idle)
{
    cellkeep_executor *source = start(allowing_server());
    cellkeep_executor *fork = keep_executor(cellkeep_executor_fork(source, NULL));
    assert_has(output(run(source, REFUSED)), "--allow-host other.test:80");
    assert_prints(fork, "print(1)", "1");
    cellkeep_executor_stop(source);
    assert_has(output(run(fork, REFUSED)), "--allow-host other.test:80");
    assert_has(output(run_in(fork, "sh", "echo $HTTPS_PROXY")), "http://127.0.0.1:");
    begin_download(fork);
    serve_download();
}

TEST_ON(SANDBOX, a_port_that_the_place_may_not_use_fails_the_start)
{
    assert_error(failed_start(SETTINGS("allow-host=127.0.0.1:81")), CELLKEEP_UNAVAILABLE,
                 "cannot listen at 127.0.0.1:81 in the sandbox: Permission denied");
}

TEST_ON(SANDBOX, an_isolated_fork_has_a_way_out_of_its_own)
{
    cellkeep_executor *source = start(allowing_server());
    cellkeep_fork_options *options = cellkeep_fork_options_new();
    cellkeep_fork_options_set_isolated(options, true);
    cellkeep_executor *fork = keep_executor(cellkeep_executor_fork_with(source, options, NULL));
    cellkeep_fork_options_free(options);
    assert_has(output(run(fork, REFUSED)), "--allow-host other.test:80");
    assert_prints(source, "print(1)", "1");
    cellkeep_executor_stop(source);
    begin_download(fork);
    serve_download();
}
