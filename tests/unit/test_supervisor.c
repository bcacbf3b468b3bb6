/* The real supervisor, spoken to in packets by a library that is slow or stuck. */
#include "executors/link/host_supervisor.h"
#include "executors/link/listener.h"
#include "stream/packet.h"
#include "support/files.h"
#include "tests/harness/processes.h"
#include "tests/harness/scratch.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define JOB FIRST_FREE_CHANNEL
#define SOCKET (JOB + 1)

static struct host_supervisor *supervisor;
static struct loop loop;
static struct buffer *incoming;
static size_t taken;
/* The bytes that each of the first channels has sent. */
static size_t received[SOCKET + 1];

static void end_supervisor(void *unused)
{
    (void)unused;
    host_supervisor_release(supervisor);
    while (!host_supervisor_await(supervisor, &loop, NEVER))
        usleep(1000);
    host_supervisor_free(supervisor);
    loop_close(&loop);
}

static void start_supervisor(void)
{
    assert_int_equal(loop_open(&loop, NULL), CELLKEEP_OK);
    json_t *env = parse("{'PATH': '/usr/bin:/bin'}");
    json_object_set_new(env, "CELLKEEP_TEST_MARK", json_string(scratch()));
    assert_non_null(supervisor = host_supervisor_new(env, NULL, NULL));
    keep(NULL, end_supervisor);
    incoming = new_buffer();
    taken = 0;
    memset(received, 0, sizeof received);
}

static void request(struct packet packet)
{
    struct buffer *bytes = new_buffer();
    packet_write(bytes, packet);
    assert_true(file_write_all(supervisor->fd, bytes->data, bytes->size));
}

static struct packet await_report(enum packet_type type)
{
    for (struct packet report;;) {
        while (packet_read(incoming, &taken, &report) == PACKET_WHOLE) {
            if (report.type == REPORT_STDOUT || report.type == PACKET_DATA)
                received[report.channel] += report.size;
            if (report.type == type)
                return report;
        }
        char chunk[CHUNK_SIZE];
        assert_int_equal(poll(&(struct pollfd){supervisor->fd, POLLIN}, 1, 1000 * PATIENCE), 1);
        ssize_t size = read(supervisor->fd, chunk, sizeof chunk);
        assert_true(size > 0);
        buffer_append(incoming, chunk, (size_t)size);
    }
}

static void spawn_shell(const char *script)
{
    struct buffer *payload = new_buffer();
    const char *texts[] = {scratch(), "sh", "-c", script};
    for (size_t i = 0; i < COUNT(texts); i++)
        packet_add_text(payload, texts[i]);
    request((struct packet){REQUEST_SPAWN, JOB, 3, (uint32_t)payload->size, payload->data});
}

/* All that the supervisor sent before it saw this request has then been counted. */
static void catch_up(void)
{
    request((struct packet){REQUEST_MARK});
    await_report(REPORT_ACK);
}

TEST(the_greeting_has_the_version_and_the_same_bytes_on_every_processor)
{
    start_supervisor();
    struct packet hello = await_report(REPORT_HELLO);
    assert_memory_equal(incoming->data, "\0\0\0\0\0\0\0\0\0\0\0\1\0\0\0\4", PACKET_HEADER_SIZE);
    const unsigned char *pid = (const unsigned char *)hello.payload;
    assert_int_equal(pid[1] << 16 | pid[2] << 8 | pid[3], supervisor->pid);
}

TEST(a_kill_is_carried_out_while_nobody_reads_the_stream)
{
    start_supervisor();
    /* That is more than the socket takes, and less than a window. */
    spawn_shell("head -c 900000 /dev/zero; : > full; exec yes flood");
    WAIT_FOR(exists("full") && count_processes("yes flood"), PATIENCE, "the flood did not begin");
    request((struct packet){REQUEST_KILL, JOB});
    WAIT_FOR(!count_processes("yes flood"), PATIENCE, "the kill waits for the reader");
    assert_int_equal(WTERMSIG(await_report(REPORT_EXIT).value), SIGKILL);
}

TEST(a_job_gets_one_window_ahead_and_goes_on_with_credit)
{
    start_supervisor();
    spawn_shell("exec yes");
    for (size_t allowed = JOB_WINDOW; allowed <= 3 * JOB_WINDOW; allowed += JOB_WINDOW) {
        while (received[JOB] < allowed)
            await_report(REPORT_STDOUT);
        for (int i = 0; i < 50; i++)
            catch_up();
        assert_in_range(received[JOB], allowed, allowed + CHUNK_SIZE);
        request((struct packet){PACKET_CREDIT, JOB, JOB_WINDOW});
    }
}

static void close_listener(void *listener)
{
    listener_close(listener);
    free(listener);
}

TEST(a_socket_that_is_stuck_both_ways_holds_up_no_job)
{
    start_supervisor();
    const char *path = in_scratch("s");
    request((struct packet){REQUEST_CONNECT, SOCKET, 0, (uint32_t)strlen(path) + 1, path});
    const char *chunk = repeat("z", CHUNK_SIZE);
    for (size_t sent = 0; sent < WINDOW; sent += CHUNK_SIZE)
        request((struct packet){PACKET_DATA, SOCKET, 0, CHUNK_SIZE, chunk});
    catch_up();

    struct listener *listener = keep(calloc(1, sizeof *listener), close_listener);
    assert_true(listener_open(listener, &loop, path));
    AUTO_CLOSE int kernel = -1;
    WAIT_FOR((kernel = listener_accept(listener)) >= 0, PATIENCE, "it did not try again");
    for (int i = 0; i < 100; i++) {
        send(kernel, chunk, CHUNK_SIZE, MSG_DONTWAIT);
        catch_up();
    }
    assert_int_equal(received[SOCKET], WINDOW);
    spawn_shell("exit 7");
    assert_int_equal(WEXITSTATUS(await_report(REPORT_EXIT).value), 7);

    char *all = keep(malloc(WINDOW), free);
    assert_int_equal(fcntl(kernel, F_SETFL, 0), 0);
    assert_int_equal(recv(kernel, all, WINDOW, MSG_WAITALL), WINDOW);
    assert_memory_equal(all, repeat("z", WINDOW), WINDOW);
}

TEST(a_file_that_is_cut_short_leaves_the_old_one)
{
    write_file("work/kept", "old");
    size_t mark = keep_mark();
    const char *work = in_scratch("work");
    start_supervisor();
    struct buffer *names = new_buffer();
    packet_add_text(names, work);
    packet_add_text(names, "kept");
    request((struct packet){REQUEST_PUT_FILE, 0, 0666, (uint32_t)names->size, names->data});
    request((struct packet){PACKET_DATA, FILES_CHANNEL, 0, 3, "new"});
    catch_up();
    assert_text(read_file("work/kept"), "old");
    keep_release(mark);
    assert_text(list_folder("work"), "kept ");
    assert_text(read_file("work/kept"), "old");
}

TEST(an_order_that_does_not_reach_the_supervisor_is_a_failure)
{
    start_supervisor();
    assert_true(host_supervisor_tell(supervisor, (struct packet){REQUEST_BASELINE}));
    kill(supervisor->pid, SIGKILL);
    assert_int_equal(waitid(P_PID, (id_t)supervisor->pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    assert_false(host_supervisor_tell(supervisor, (struct packet){REQUEST_BASELINE}));
    assert_int_equal(host_supervisor_revive(supervisor, parse("{}"), NULL), CELLKEEP_OK);
    assert_true(host_supervisor_tell(supervisor, (struct packet){REQUEST_BASELINE}));
}
