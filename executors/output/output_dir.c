#include "executors/output/output_dir.h"

#include "executors/output/charts.h"
#include "executors/output/html.h"
#include "support/base64.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <time.h>

static bool open_folder(struct output_dir *folder, const char *path, mode_t mode)
{
    AUTO_FREE char *real = path && folder_make(path, mode) ? realpath(path, NULL) : NULL;
    if (!real || access(real, W_OK) < 0)
        return false;
    if (text_find_invalid(real, strlen(real))) {
        errno = EILSEQ;
        return false;
    }
    folder->fd = open(real, O_PATH | O_DIRECTORY | O_CLOEXEC);
    folder->path = folder->fd < 0 ? NULL : TAKE(real);
    return folder->path;
}

cellkeep_status output_dir_open(struct output_dir *folder, const char *path, cellkeep_error **error)
{
    if (path && !folder->path && !open_folder(folder, path, 0777))
        return fail_errno(error, CELLKEEP_INVALID, "cannot write to the output directory %s", path);
    return CELLKEEP_OK;
}

cellkeep_status output_dir_open_temporary(struct output_dir *folder, const char *parent,
                                          cellkeep_error **error)
{
    if (folder->path)
        return CELLKEEP_OK;
    AUTO_FREE char *path = text_format("%s/outputs", parent);
    folder->is_temporary = open_folder(folder, path, 0700);
    if (!folder->is_temporary)
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make a folder in %s", parent);
    return CELLKEEP_OK;
}

void output_dir_share(struct output_dir *folder, const struct output_dir *source)
{
    if (!source->path)
        return;
    *folder = (struct output_dir){strdup(source->path), fcntl(source->fd, F_DUPFD_CLOEXEC, 0),
                                  source->is_temporary};
    if (!folder->path || folder->fd < 0)
        output_dir_close(folder);
}

void output_dir_close(struct output_dir *folder)
{
    folder->is_temporary = false;
    free(TAKE(folder->path));
    close_descriptor(&folder->fd);
}

static bool open_default(struct output_dir *folder)
{
    char name[64];
    struct tm local;
    size_t size = strftime(name, sizeof name, "cellkeep/outputs/%Y%m%d-%H%M%S-",
                           localtime_r(&(time_t){time(NULL)}, &local));
    text_random(name + size, 7);
    AUTO_FREE char *path = path_under_home("XDG_CACHE_HOME", ".cache", name);
    return open_folder(folder, path, 0700);
}

int output_dir_create(struct output_dir *folder, size_t index, const char *suffix, char **path)
{
    char token[9], name[64];
    text_random(token, sizeof token);
    /* This must match OUTPUT_FILE_PATTERN. */
    snprintf(name, sizeof name, "cellkeep-%zu-%s%s", index, token, suffix);
    if (!folder->path && !open_default(folder))
        return -1;
    AUTO_FREE char *whole = text_format("%s/%s", folder->path, name);
    int fd = whole ? openat(folder->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) : -1;
    *path = fd < 0 ? NULL : TAKE(whole);
    return fd;
}

void output_dir_remove(struct output_dir *folder, const char *path)
{
    int saved = errno;
    unlinkat(folder->fd, strrchr(path, '/') + 1, 0);
    errno = saved;
}

static bool decode_base64(struct buffer *content)
{
    AUTO_BUFFER decoded = BUFFER(content->size);
    if (!base64_decode(&decoded, buffer_text(content), content->size)) {
        errno = decoded.failed ? ENOMEM : EBADMSG;
        return false;
    }
    buffer_resize(content, 0);
    return buffer_append(content, decoded.data, decoded.size);
}

static bool save(struct output_dir *folder, size_t index, const char *suffix,
                 const struct buffer *content, json_t *files)
{
    AUTO_FREE char *path = NULL;
    AUTO_CLOSE int fd = output_dir_create(folder, index, suffix, &path);
    if (fd < 0)
        return false;
    if (file_write_all(fd, content->data, content->size) &&
        json_array_append_new(files, json_string(path)) == 0)
        return true;
    output_dir_remove(folder, path);
    return false;
}

/* Leaves `content` empty if the bundle has no such part that is worth a file. */
static void read_part(struct buffer *content, const json_t *bundle, const char *type)
{
    const char *chart = chart_type(bundle);
    if (text_equals(type, "text/html") && chart_needs_loader(chart))
        return;
    if (type)
        json_join(content, json_object_get(bundle, type));
    else if (chart && (chart_needs_loader(chart) || !json_object_get(bundle, "text/html")))
        json_write(content, json_object_get(bundle, chart), JSON_COMPACT);
    if (text_equals(type, "text/html") && html_is_loader(buffer_text(content)))
        buffer_resize(content, 0);
}

bool output_dir_save_bundle(struct output_dir *folder, size_t index, const json_t *bundle,
                            json_t *files, size_t *room)
{
    static const struct {
        /* NULL for a chart's description, which has many types. */
        const char *type;
        const char *suffix;
        bool base64;
    } kinds[] = {
        {"image/png", ".png", true},       {"image/jpeg", ".jpg", true},
        {"image/svg+xml", ".svg", false},  {"text/html", ".html", false},
        {"application/pdf", ".pdf", true}, {NULL, ".json", false},
    };
    int failure = 0;
    for (size_t i = 0; i < COUNT(kinds); i++) {
        AUTO_BUFFER content = BUFFER(GIB);
        read_part(&content, bundle, kinds[i].type);
        if (!content.size)
            continue;
        errno = EDQUOT;
        if (content.size <= *room && (!kinds[i].base64 || decode_base64(&content)) &&
            save(folder, index, kinds[i].suffix, &content, files))
            *room -= content.size;
        else
            failure = errno;
    }
    errno = failure;
    return !failure;
}
