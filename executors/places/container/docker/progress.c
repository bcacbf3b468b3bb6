#include "executors/places/container/docker/progress.h"

#include "support/json.h"
#include "support/loop.h"
#include "support/text.h"

#include <stdarg.h>
#include <stdio.h>

#define TELL_EVERY SECOND
#define MAX_OBJECT_SIZE (16 * MIB)

struct image_progress image_progress_new(const struct audience *audience, const char *purpose)
{
    return (struct image_progress){audience,    purpose,        0, BUFFER(MAX_OBJECT_SIZE),
                                   BUFFER(KIB), BUFFER(2 * KIB)};
}

void image_progress_free(struct image_progress *progress)
{
    buffer_free(&progress->object);
    buffer_free(&progress->line);
    buffer_free(&progress->log);
}

static void tell_lines(struct image_progress *progress, const char *text)
{
    buffer_keep_tail(&progress->log, text, strlen(text));
    buffer_keep_tail(&progress->line, text, strlen(text));
    for (size_t size;
         buffer_text(&progress->line)[size = strcspn(buffer_text(&progress->line), "\n")];) {
        if (size)
            audience_tell(progress->audience, "%.*s", (int)size, progress->line.data);
        buffer_drop_front(&progress->line, size + 1);
    }
}

static bool is_due(struct image_progress *progress)
{
    if (clock_now() - progress->told_at <= TELL_EVERY)
        return false;
    progress->told_at = clock_now();
    return true;
}

/* A step is told at once. Amounts come ten times a second for each layer, and not all have a total:
 * the containerd store counts the seconds of an extraction, and a registry may give no size. */
static void tell_status(struct image_progress *progress, const json_t *object)
{
    const char *status = json_text_or(object, "status", NULL), *id = json_text_or(object, "id", "");
    const json_t *amounts = json_object_get(object, "progressDetail");
    json_int_t current = json_integer_value(json_object_get(amounts, "current"));
    json_int_t total = json_integer_value(json_object_get(amounts, "total"));
    if (!status || ((current > 0 || total > 0) && !is_due(progress)))
        return;
    const char *units = json_text_or(amounts, "units", NULL);
    json_int_t scale = units ? 1 : 1000000;
    units = units ? units : "MB";
    char amount[80] = "";
    if (total > 0)
        snprintf(amount, sizeof amount, ", %lld of %lld ", current / scale, total / scale);
    else if (current > 0)
        snprintf(amount, sizeof amount, ", %lld ", current / scale);
    audience_tell(progress->audience, "%s%s%s%s%s", id, *id ? ": " : "", status, amount,
                  *amount ? units : "");
}

/* Once a stream has begun, a failure comes as one of its objects, under status 200. */
static cellkeep_status take_object(struct image_progress *progress, const json_t *object,
                                   cellkeep_error **error)
{
    const json_t *detail = json_object_get(object, "errorDetail");
    if (detail || json_object_get(object, "error"))
        return fail(error, CELLKEEP_UNAVAILABLE, "cannot %s: %s%s%s", progress->purpose,
                    json_text_or(detail, "message", json_text_or(object, "error", "")),
                    progress->log.size ? "\n" : "", buffer_text(&progress->log));
    tell_lines(progress, json_text_or(object, "stream", ""));
    tell_status(progress, object);
    return CELLKEEP_OK;
}

cellkeep_status image_progress_read(struct image_progress *progress, const char *data, size_t size,
                                    cellkeep_error **error)
{
    struct buffer *text = &progress->object;
    for (const char *end = data + size, *newline; data < end; data = newline + 1) {
        newline = memchr(data, '\n', (size_t)(end - data));
        if (!buffer_append(text, data, (size_t)((newline ? newline : end) - data)))
            return fail(error, CELLKEEP_UNAVAILABLE,
                        "cannot %s: the engine sent a line of over %zu MiB", progress->purpose,
                        MAX_OBJECT_SIZE / MIB);
        if (!newline)
            break;
        json_auto_t *object = json_read(buffer_text(text), text->size, NULL);
        buffer_resize(text, 0);
        TRY(take_object(progress, object, error));
    }
    return CELLKEEP_OK;
}
