#include "executors/saving/saved_file.h"

#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

#define MAX_LEFT_OUT 1000
#define LOOK_FOR_STOP_MS 20

void saved_file_init(struct saved_file *file)
{
    *file =
        (struct saved_file){.socket = -1, .left_out = json_array(), .draft = DRAFT_NONE, .fd = -1};
}

void saved_file_free(struct saved_file *file)
{
    packer_free(file->packer);
    unpacker_free(file->unpacker);
    draft_abandon(&file->draft);
    close_descriptor(&file->fd);
    close_descriptor(&file->socket);
    json_decref(file->secrets);
    json_decref(file->header);
    json_decref(file->left_out);
    free(file->path);
    free(file->work_dir);
    file_rules_free(&file->rules);
    free(file->record);
}

const char *saved_file_id(const struct saved_file *file)
{
    return json_text_or(file->header, "salt", "");
}

void saved_file_leave_out(struct saved_file *file, const char *path, const char *reason)
{
    file->misses_files = true;
    saved_file_pass_over(file, path, reason);
}

void saved_file_pass_over(struct saved_file *file, const char *path, const char *reason)
{
    size_t count = json_array_size(file->left_out);
    AUTO_FREE char *name =
        count < MAX_LEFT_OUT ? text_format("the file %s", path) : strdup("further files");
    if (name && count <= MAX_LEFT_OUT)
        json_array_append_new(
            file->left_out,
            json_pack("{so ss}", "name", json_from_bytes(name, strlen(name)), "reason", reason));
}

void saved_file_forgo_image(struct saved_file *file, const char *why)
{
    if (!*file->why_no_image)
        snprintf(file->why_no_image, sizeof file->why_no_image, "%s", why);
}

/* Waits for poll()'s `events` on the socket. False once stopped. */
static bool await_socket(struct saved_file *file, short events)
{
    while (!file->is_stopped &&
           poll(&(struct pollfd){file->socket, events, 0}, 1, LOOK_FOR_STOP_MS) <= 0)
        continue;
    return !file->is_stopped;
}

size_t saved_file_receive_piece(struct saved_file *file, char *piece)
{
    size_t size = 0;
    while (size < SAVED_PIECE_SIZE) {
        ssize_t more = recv(file->socket, piece + size, SAVED_PIECE_SIZE - size, 0);
        if (more > 0)
            size += (size_t)more;
        else if (!more || errno != EAGAIN || !await_socket(file, POLLIN))
            break;
    }
    file->received += size;
    return size;
}

bool saved_file_send(struct saved_file *file, const char *data, size_t size)
{
    while (size && !file->is_stopped) {
        ssize_t sent = send(file->socket, data, size, MSG_NOSIGNAL);
        if (sent < 0 && (errno != EAGAIN || !await_socket(file, POLLOUT)))
            return false;
        data += sent > 0 ? sent : 0;
        size -= sent > 0 ? (size_t)sent : 0;
    }
    return !size;
}

void saved_file_start_flush(const struct saved_file *file)
{
    sync_file_range(file->draft.fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}
