#include "servers/http/remote/displays.h"

#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <fcntl.h>
#include <sys/stat.h>

#define RANDOM_DIGITS 8

/* The library has resolved the path, so any link in it is code's doing. */
static void send_file(struct remote_feed *feed, json_t *sent, const char *path)
{
    if (!path || *path != '/' || json_object_get(sent, path))
        return;
    const char *name;
    AUTO_CLOSE int folder = folder_open_parent_in("/", path + 1, false, &name);
    AUTO_CLOSE int fd =
        folder < 0 ? -1 : openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    json_object_set_new(sent, path, json_true());
    remote_feed_add(feed, json_pack("{ss ss}", "type", "file", "path", path),
                    &(struct piece){.size = (size_t)status.st_size, .fd = fd}, 1, NULL);
}

void displays_send_of_event(struct remote_feed *feed, json_t *sent, const cellkeep_event *event)
{
    const char *path;
    for (size_t i = 0; (path = cellkeep_event_file(event, i)); i++)
        send_file(feed, sent, path);
}

/* Only the output's text names the file that has all of it. */
static void send_overflow(struct remote_feed *feed, json_t *sent, const json_t *result,
                          const char *folder)
{
    AUTO_FREE char *start = text_format("%s/cellkeep-%lld-", folder,
                                        json_integer_value(json_object_get(result, "index")));
    const char *at = json_text_or(result, "output", "");
    while (start && (at = strstr(at, start))) {
        at += strlen(start);
        if (strspn(at, "0123456789abcdef") != RANDOM_DIGITS)
            continue;
        AUTO_FREE char *path = text_format("%s%.*s.txt", start, RANDOM_DIGITS, at);
        send_file(feed, sent, path);
    }
}

void displays_send_of_result(struct remote_feed *feed, json_t *sent, const json_t *result,
                             const char *folder)
{
    const json_t *files = json_object_get(result, "files");
    for (size_t i = 0; i < json_array_size(files); i++)
        send_file(feed, sent, json_string_value(json_array_get(files, i)));
    if (folder && json_is_true(json_object_get(result, "truncated")))
        send_overflow(feed, sent, result, folder);
}
