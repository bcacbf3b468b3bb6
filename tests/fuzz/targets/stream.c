/* The supervisor's reports, which code in a place can forge, mean the same however they are cut.
 * No answer to a transfer reaches outside the work directory, or costs the user a file. */
#include "executors/places/internal.h"
#include "executors/workspace/mirror.h"
#include "executors/workspace/orders.h"
#include "executors/workspace/private.h"
#include "support/files.h"
#include "support/lock.h"
#include "support/remove.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <sys/socket.h>

static void keep_output(void *log, bool is_stderr, const char *data, size_t size)
{
    buffer_add(log, is_stderr ? "stderr:" : "stdout:");
    buffer_append(log, data, size);
}

/* As if it had put a file over the stream, and asked for the changed ones. */
static void expect_file_reports(struct workspace *workspace)
{
    workspace->changed = BUFFER(8 * MIB);
    workspace->files_pending = 1;
    workspace->is_listing = true;
    workspace->streamed.uncredited = WINDOW;
}

static void log_changes(struct buffer *log, struct place *place)
{
    json_auto_t *result = json_object();
    workspace_take_changes(place->workspace, result);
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
    struct stream *stream = &place->link.stream;
    expect_file_reports(place->workspace);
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
                  stream->memory_kills, place->workspace->file_failure);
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

static bool has_run_dry(struct transfer *transfer)
{
    LOCK_SCOPE(&transfer->lock);
    return !transfer->has_started || (transfer->is_waiting && !transfer->inbox.size);
}

/* A transfer's number says which work it is. */
static void answer_transfer(struct transfer_plan plan, const struct buffer *packets, int number)
{
    static const transfer_work works[] = {copy_back, copy_in, order_get, order_put, order_list};
    struct loop loop;
    REQUIRE(loop_open(&loop, NULL) == CELLKEEP_OK);
    plan.work = works[(size_t)number % COUNT(works)];
    struct transfer *transfer = transfer_new(&plan, number, &loop, 60 * SECOND);
    struct packet packet;
    for (size_t at = 0; packet_read(packets, &at, &packet) == PACKET_WHOLE;)
        if (packet.type == PACKET_TRANSFER)
            transfer_take_packet(transfer, &packet);
    while (!has_run_dry(transfer) && !task_has_ended(&transfer->task))
        usleep(50);
    transfer_stop(transfer, STOPPED_BY_LOSS);
    while (!transfer_advance(transfer, &(struct stream){.fd = -1}))
        usleep(50);
    transfer_free(transfer);
    loop_close(&loop);
}

static char top[32];

static int check_path(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    const char *below = path + strlen(top);
    REQUIRE(walk->level < 2 ? !*below || text_among(below, "/work /local")
                            : text_starts(below, "/work/"));
    REQUIRE(type != FTW_F || !(status->st_mode & (S_ISUID | S_ISGID)));
    AUTO_FREE char *end = type == FTW_SL ? realpath(path, NULL) : NULL;
    REQUIRE(!end || text_starts(below, "/work/out") ||
            (text_starts(end, top) && text_starts(end + strlen(top), "/work")));
    return 0;
}

static bool has_users_file(const char *work_dir)
{
    glob_t found;
    bool has_it = false;
    AUTO_FREE char *pattern = text_format("%s/mine*", work_dir);
    REQUIRE(glob(pattern, 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_BUFFER content = BUFFER(KIB);
        has_it |= file_read(found.gl_pathv[i], &content) && text_equals(content.data, "mine");
    }
    globfree(&found);
    return has_it;
}

/* The user has a file, and a link that leads out. */
static void play_transfer(const struct buffer *packets, int number)
{
    snprintf(top, sizeof top, "/tmp/cellkeep-fuzz-XXXXXX");
    REQUIRE(mkdtemp(top));
    AUTO_FREE char *work_dir = text_format("%s/work", top);
    AUTO_FREE char *local = text_format("%s/local", top);
    REQUIRE(folder_make(work_dir, 0700) && file_create(AT_FDCWD, local, 0600, "", 0));
    AUTO_CLOSE int work = open(work_dir, O_PATH | O_CLOEXEC);
    REQUIRE(file_create(work, "mine", 0600, "mine", 4) && symlinkat("..", work, "out") == 0);
    struct mirror *mirror = mirror_new(work_dir);
    mirror->ledger = ledger_new(&(struct file_rules){0});
    answer_transfer(
        (struct transfer_plan){NULL, "fuzzing", work_dir, "/far", mirror, "file", local}, packets,
        number);
    mirror_free(mirror);
    nftw(top, check_path, 16, FTW_PHYS);
    REQUIRE(has_users_file(work_dir));
    remove_tree(top);
}

void fuzz(const char *data, size_t size)
{
    AUTO_BUFFER packets = BUFFER(size);
    buffer_append(&packets, data, size);
    struct packet packet;
    for (size_t at = 0; packet_read(&packets, &at, &packet) == PACKET_WHOLE;) {
        if (packet.type == PACKET_TRANSFER) {
            play_transfer(&packets, transfer_number_of(&packet) & (TRANSFER_NUMBERS - 1));
            break;
        }
    }
    require_same_when_cut(play, data, size);
}
