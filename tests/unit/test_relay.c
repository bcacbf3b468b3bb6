/* Two relays, back to back, as at the two ends of a stream. */
#include "stream/relay.h"
#include "tests/harness/check.h"
#include "tests/harness/random.h"

#include <sys/socket.h>

#define TOTAL (3 * WINDOW + 1)

struct end {
    struct relay relay;
    bool is_over;
    /* The program's side of the socket. */
    int program;
    size_t written, read;
    struct buffer *outgoing;
};

static char byte_at(size_t offset)
{
    return (char)(offset % 251);
}

static struct end open_end(void)
{
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair), 0);
    return (struct end){relay_new(FIRST_FREE_CHANNEL, pair[0]), .program = pair[1],
                        .outgoing = new_buffer()};
}

static void write_some(struct end *end)
{
    char chunk[CHUNK_SIZE];
    size_t size = random_below(sizeof chunk);
    size = size < TOTAL - end->written ? size : TOTAL - end->written;
    for (size_t i = 0; i < size; i++)
        chunk[i] = byte_at(end->written + i);
    ssize_t sent = send(end->program, chunk, size, MSG_NOSIGNAL);
    end->written += sent > 0 ? (size_t)sent : 0;
}

/* True at the end of the input. */
static bool read_some(struct end *end)
{
    char chunk[CHUNK_SIZE];
    ssize_t size = recv(end->program, chunk, 1 + random_below(sizeof chunk), 0);
    for (ssize_t i = 0; i < size; i++, end->read++)
        REQUIRE(chunk[i] == byte_at(end->read), "byte %zu is wrong", end->read);
    return size == 0;
}

static void deliver_one(struct end *from, struct end *to)
{
    struct packet packet;
    size_t used = 0;
    if (packet_read(from->outgoing, &used, &packet) == PACKET_WHOLE && !to->is_over)
        assert_true(relay_take(&to->relay, &packet));
    buffer_drop_front(from->outgoing, used);
}

static void advance(struct end *end)
{
    if (!end->is_over && !relay_advance(&end->relay, true, end->outgoing)) {
        relay_close(&end->relay, end->outgoing);
        end->is_over = true;
    }
}

/* The first program closes as soon as it has written and read all. The other sees that last. */
static void exchange_in_any_order(void)
{
    struct end ends[2] = {open_end(), open_end()};
    for (size_t steps = 0;; steps++) {
        REQUIRE(steps < 100000, "it is stuck");
        size_t side = random_below(2), action = random_below(4);
        struct end *end = &ends[side];
        if (action == 0)
            write_some(end);
        else if (action == 1 && read_some(end))
            break;
        else if (action == 2)
            advance(end);
        else if (action == 3)
            deliver_one(end, &ends[!side]);
        assert_in_range(end->outgoing->size, 0, WINDOW + 16 * KIB);
        if (ends[0].written == TOTAL && ends[0].read == TOTAL)
            close_descriptor(&ends[0].program);
    }
    assert_int_equal(ends[1].read, TOTAL);
    assert_true(ends[0].is_over && ends[1].is_over);
    close(ends[1].program);
}

TEST(all_bytes_arrive_in_order_within_the_window_and_before_the_end)
{
    for_seeds(30, exchange_in_any_order);
}
