/* The supervisor's reports, which code in a place can forge, mean the same however they are cut. */
#include "executors/places/internal.h"
#include "tests/fuzz/fuzz.h"

#include <sys/socket.h>

static void keep_output(void *log, bool is_stderr, const char *data, size_t size)
{
    buffer_add(log, is_stderr ? "stderr:" : "stdout:");
    buffer_append(log, data, size);
}

/* As if it had put a file over the stream, and asked for the changed ones. */
static void expect_file_reports(struct workspace *workspace)
{
    workspace->access = &streamed_access;
    workspace->changed = BUFFER(8 * MIB);
    workspace->files_pending = 1;
    workspace->is_listing = true;
    workspace->streamed.uncredited = WINDOW;
}

static void log_changes(struct buffer *log, struct place *place)
{
    json_auto_t *result = json_object();
    place_take_changes(place, result);
    const json_t *paths = json_object_get(result, "changed_files");
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const char *path = json_string_value(json_array_get(paths, i));
        REQUIRE(*path != '/' && !text_starts(path, "../") && !strstr(path, "/../"));
    }
    REQUIRE(json_write(log, result, 0));
}

static void play(struct buffer *log, const char *data, size_t size, bool cut)
{
    int ends[2];
    struct loop loop;
    struct job jobs[2] = {{keep_output, log}, {keep_output, log}};
    cellkeep_options *options = cellkeep_options_new();
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 &&
            loop_open(&loop, NULL) == CELLKEEP_OK);
    struct place *place = place_new(&loop, NULL, options, NULL);
    struct stream *stream = &place->stream;
    expect_file_reports(&place->workspace);
    stream_open(stream, ends[0]);
    for (uint32_t i = 0; i < COUNT(jobs); i++)
        stream_follow(stream, &jobs[i], i + 1);
    for (size_t at = 0, piece; at < size && stream_is_open(stream); at += piece) {
        piece = cut ? piece_size(data + at, size - at) : size - at;
        piece = piece < 32 * KIB ? piece : 32 * KIB;
        REQUIRE(write(ends[1], data + at, piece) == (ssize_t)piece);
        loop_begin_round(&loop);
        stream_advance(stream);
        REQUIRE(recv(ends[0], &(char){0}, 1, MSG_DONTWAIT) < 0);
    }
    buffer_printf(log, "%d %d %d %d %d", stream_is_open(stream), stream->pid, stream->other_version,
                  stream->memory_kills, place->workspace.file_failure);
    stream_close(stream);
    for (size_t i = 0; i < COUNT(jobs); i++) {
        REQUIRE(jobs[i].phase != JOB_RUNNING);
        buffer_printf(log, " %d %d", jobs[i].phase, jobs[i].value);
    }
    log_changes(log, place);
    place_free(place);
    cellkeep_options_free(options);
    loop_close(&loop);
    close(ends[0]);
    close(ends[1]);
}

void fuzz(const char *data, size_t size)
{
    require_same_when_cut(play, data, size);
}
