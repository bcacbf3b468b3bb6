/* The supervisor's reports, which code in a container can forge, mean the same however they are
 * cut. */
#include "executors/places/stream.h"
#include "tests/fuzz/fuzz.h"

#include <sys/socket.h>

static void keep_output(void *log, bool is_stderr, const char *data, size_t size)
{
    buffer_add(log, is_stderr ? "stderr:" : "stdout:");
    buffer_append(log, data, size);
}

static void play(struct buffer *log, const char *data, size_t size, bool cut)
{
    int ends[2];
    struct loop loop;
    struct link link;
    struct job jobs[2] = {{.on_output = keep_output, .owner = log},
                          {.on_output = keep_output, .owner = log}};
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 &&
            loop_open(&loop, NULL) == CELLKEEP_OK);
    link_open(&link, &loop, ends[0]);
    for (uint32_t i = 0; i < COUNT(jobs); i++)
        link_follow(&link, &jobs[i], i + 1);
    for (size_t at = 0, piece; at < size && link.fd >= 0; at += piece) {
        piece = cut ? piece_size(data + at, size - at) : size - at;
        piece = piece < 32 * KIB ? piece : 32 * KIB;
        REQUIRE(write(ends[1], data + at, piece) == (ssize_t)piece);
        loop_begin_round(&loop);
        link_advance(&link);
        REQUIRE(recv(ends[0], &(char){0}, 1, MSG_DONTWAIT) < 0);
    }
    buffer_printf(log, "%d %d %d", link.fd < 0, link.pid, link.memory_kills);
    link_close(&link);
    for (size_t i = 0; i < COUNT(jobs); i++) {
        REQUIRE(jobs[i].phase != JOB_RUNNING);
        buffer_printf(log, " %d %d", jobs[i].phase, jobs[i].value);
    }
    loop_close(&loop);
    close(ends[0]);
    close(ends[1]);
}

void fuzz(const char *data, size_t size)
{
    require_same_when_cut(play, data, size);
}
