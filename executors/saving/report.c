#include "executors/saving/report.h"

#include "support/json.h"
#include "support/text.h"

#include <time.h>

#define MAX_NAMED 12
#define LONGEST_TEXT 200

/* Fit for one line of a terminal. */
static json_t *tame(const json_t *object, const char *key)
{
    const char *given = json_text_or(object, key, "");
    AUTO_FREE char *text = strndup(given, text_skip_characters(given, strlen(given), LONGEST_TEXT));
    for (char *byte = text; byte && *byte; byte++) {
        bool is_c1 = byte[0] == '\xC2' && (unsigned char)byte[1] < 0xA0;
        if (is_c1 || (unsigned char)*byte < ' ')
            memset(byte, '?', is_c1 ? 2 : 1);
    }
    return json_string(text);
}

static void add_items(json_t *items, const json_t *given, const char *const *keys)
{
    for (size_t i = 0; i < json_array_size(given); i++) {
        json_t *item = json_object();
        for (const char *const *key = keys; *key; key++)
            json_object_set_new(item, *key, tame(json_array_get(given, i), *key));
        json_array_append_new(items, item);
    }
}

static void tell_counts(struct buffer *note, const json_t *report)
{
    json_int_t variables = json_integer_value(json_object_get(report, "variables"));
    json_int_t files = json_integer_value(json_object_get(report, "files"));
    buffer_printf(note, "%lld variable%s", variables, variables == 1 ? "" : "s");
    if (files)
        buffer_printf(note, " and %lld file%s", files, files == 1 ? "" : "s");
}

static void tell_lacking(struct buffer *note, const char *heading, const json_t *items)
{
    size_t count = json_array_size(items);
    for (size_t i = 0; i < count && i < MAX_NAMED; i++)
        buffer_printf(note, "%s%s (%s)", i ? "; " : heading,
                      json_text_or(json_array_get(items, i), "name", ""),
                      json_text_or(json_array_get(items, i), "reason", ""));
    /* Whoever goes on must know every name, if not every reason. */
    for (size_t i = MAX_NAMED; i < count; i++) {
        if (i == 10 * MAX_NAMED) {
            buffer_printf(note, " and %zu more", count - i);
            break;
        }
        buffer_printf(note, "%s%.40s", i == MAX_NAMED ? "; also " : ", ",
                      json_text_or(json_array_get(items, i), "name", ""));
    }
    buffer_add(note, count ? "." : "");
}

static json_t *begin_report(const struct saved_file *file, const json_t *answer,
                            const char *lacking_key)
{
    static const char *const keys[] = {"name", "reason", NULL};
    json_t *lacking = json_array();
    add_items(lacking, json_object_get(answer, lacking_key), keys);
    add_items(lacking, file->left_out, keys);
    return json_pack("{so sI sI so}", "path", json_from_bytes(file->path, strlen(file->path)),
                     "variables", json_integer_value(json_object_get(answer, "variables")), "files",
                     (json_int_t)file->file_count, lacking_key, lacking);
}

/* The earlier saves that this one makes needless. Without a kernel, that is any. */
static json_t *list_superseded(const struct saved_file *file, const json_t *answer)
{
    json_t *from_kernel = json_object_get(answer, "supersedes");
    if (!answer && !file->misses_files)
        return json_null();
    return json_is_array(from_kernel) && !file->misses_files ? json_incref(from_kernel)
                                                             : json_array();
}

json_t *report_of_save(const struct saved_file *file, const json_t *answer, bool was_lost)
{
    json_t *report = begin_report(file, answer, "not_saved");
    json_object_set_new(report, "id", json_string(saved_file_id(file)));
    json_object_set_new(report, "supersedes", list_superseded(file, answer));
    json_object_set_new(report, "was_lost", json_boolean(was_lost));
    AUTO_BUFFER note = BUFFER(MIB);
    buffer_add(&note, "Saved ");
    tell_counts(&note, report);
    buffer_printf(&note, " to %s.", file->path);
    tell_lacking(&note, " Not saved: ", json_object_get(report, "not_saved"));
    if (was_lost)
        buffer_add(&note, " The kernel was lost before this save, with all its variables.");
    json_object_set_new(report, "size", json_integer((json_int_t)file->size));
    json_object_set_new(report, "note", json_from_bytes(buffer_text(&note), note.size));
    return report;
}

static void tell_versions(struct buffer *note, const json_t *versions)
{
    size_t count = json_array_size(versions);
    for (size_t i = 0; i < count && i < MAX_NAMED; i++) {
        const json_t *each = json_array_get(versions, i);
        buffer_printf(note, "%s%s was %s and is %s",
                      i ? "; " : " Versions differ: ", json_text_or(each, "name", ""),
                      json_text_or(each, "saved", ""), json_text_or(each, "now", ""));
    }
    buffer_add(note, count ? "." : "");
}

json_t *report_of_resume(const struct saved_file *file, const json_t *answer)
{
    static const char *const keys[] = {"name", "saved", "now", NULL};
    json_t *report = begin_report(file, answer, "not_restored"), *versions = json_array();
    add_items(versions, json_object_get(answer, "versions"), keys);
    time_t saved_at = json_integer_value(json_object_get(file->header, "saved_at"));
    char when[64] = "an unknown time";
    struct tm parts;
    if (gmtime_r(&saved_at, &parts))
        strftime(when, sizeof when, "%F %R UTC", &parts);

    AUTO_BUFFER note = BUFFER(MIB);
    buffer_printf(&note, "Resumed the session as it was saved at %s, with ", when);
    tell_counts(&note, report);
    buffer_add(&note, ".");
    tell_versions(&note, versions);
    tell_lacking(&note, " Not restored: ", json_object_get(report, "not_restored"));
    bool is_whole = !file->misses_files && !json_is_false(json_object_get(answer, "is_whole"));
    json_object_set_new(report, "id", is_whole ? json_string(saved_file_id(file)) : json_null());
    json_object_set_new(report, "versions", versions);
    json_object_set_new(report, "saved_at", json_integer(saved_at));
    json_object_set_new(report, "note", json_from_bytes(buffer_text(&note), note.size));
    return report;
}
