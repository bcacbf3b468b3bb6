/* The library's end of the stream, against a far end that breaks the rules. */
#include "executors/link/stream.h"
#include "executors/link/tunnels.h"
#include "support/files.h"
#include "tests/harness/scratch.h"

#include <sys/socket.h>
#include <sys/un.h>

static struct loop loop;
static struct stream stream;
static struct tunnels tunnels;
static int ends[2];

static bool take_other(void *owner, const struct packet *packet)
{
    return tunnels_take(owner, packet);
}

static void close_all(void *unused)
{
    (void)unused;
    tunnels_close(&tunnels);
    stream_close(&stream);
    close(ends[0]);
    close(ends[1]);
    loop_close(&loop);
}

static void report(struct packet packet)
{
    struct buffer *bytes = new_buffer();
    packet_write(bytes, packet);
    assert_true(file_write_all(ends[1], bytes->data, bytes->size));
    loop_begin_round(&loop);
    stream_advance(&stream);
}

static void greet_in(int version)
{
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    assert_int_equal(loop_open(&loop, NULL), CELLKEEP_OK);
    stream = (struct stream){.loop = &loop, .take_other = take_other, .owner = &tunnels};
    stream_open(&stream, ends[0]);
    keep(NULL, close_all);
    report((struct packet){REPORT_HELLO, 0, version, 4, "\0\0\1\2"});
}

TEST(a_supervisor_of_another_version_is_refused)
{
    greet_in(PROTOCOL_VERSION + 1);
    assert_false(stream_is_open(&stream));
    assert_int_equal(stream.other_version, PROTOCOL_VERSION + 1);
}

static void open_tunnel(int caller)
{
    greet_in(PROTOCOL_VERSION);
    assert_int_equal(stream.pid, 258);
    struct sockaddr_un address = {AF_UNIX};
    memcpy(address.sun_path, in_scratch("s"), strlen(in_scratch("s")));
    assert_true(tunnels_listen(&tunnels, &stream, address.sun_path, "/far", 0));
    assert_int_equal(connect(caller, (struct sockaddr *)&address, sizeof address), 0);
    loop_begin_round(&loop);
    tunnels_advance(&tunnels);
}

TEST(a_far_end_that_sends_past_its_window_is_cut_off)
{
    AUTO_CLOSE int caller = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    open_tunnel(caller);
    for (size_t sent = 0; sent < WINDOW; sent += CHUNK_SIZE)
        report((struct packet){PACKET_DATA, FIRST_FREE_CHANNEL, 0, CHUNK_SIZE,
                               repeat("z", CHUNK_SIZE)});
    assert_true(stream_is_open(&stream));
    report((struct packet){PACKET_DATA, FIRST_FREE_CHANNEL, 0, 1, "z"});
    assert_false(stream_is_open(&stream));
}

TEST(so_is_one_that_gives_credit_for_what_was_never_sent)
{
    AUTO_CLOSE int caller = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    open_tunnel(caller);
    report((struct packet){PACKET_CREDIT, FIRST_FREE_CHANNEL, 1});
    assert_false(stream_is_open(&stream));
}
