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

static const char *const lack_keys[] = {"name", "reason", NULL};

static void add_named(json_t *items, const json_t *texts, const char *prefix, const char *reason)
{
    json_auto_t *named = json_array();
    for (size_t i = 0; i < json_array_size(texts); i++) {
        const char *text = json_string_value(json_array_get(texts, i));
        json_array_append_new(
            named, json_pack("{ss+ ss}", "name", prefix, text ? text : "", "reason", reason));
    }
    add_items(items, named, lack_keys);
}

static json_t *begin_report(const struct saved_file *file, const struct kernel_answers *answers,
                            const char *lacking_key)
{
    bool is_exact = !*file->why_no_image;
    const json_t *main_answer = is_exact ? answers->image : answers->variables;
    json_t *lacking = json_array();
    add_items(lacking, json_object_get(main_answer, lacking_key), lack_keys);
    add_items(lacking, json_object_get(answers->packages, lacking_key), lack_keys);
    add_items(lacking, file->left_out, lack_keys);
    json_auto_t *why =
        json_pack("{so}", "text", json_from_bytes(file->why_no_image, strlen(file->why_no_image)));
    json_t *report =
        json_pack("{so sI sI so}", "path", json_from_bytes(file->path, strlen(file->path)),
                  "variables", json_integer_value(json_object_get(main_answer, "variables")),
                  "files", (json_int_t)file->file_count, lacking_key, lacking);
    json_object_set_new(report, "exact", json_boolean(is_exact));
    json_object_set_new(report, "why_not_exact", is_exact ? json_null() : tame(why, "text"));
    return report;
}

/* A session with no kernel has nothing but its files, so there is no more to be said of it. */
static void tell_why_not_exact(struct buffer *note, const json_t *report,
                               const struct kernel_answers *answers)
{
    const char *why = json_text_or(report, "why_not_exact", NULL);
    if (why && answers->variables)
        buffer_printf(note, " It is not exact: %s.", why);
}

/* The earlier saves that this one makes needless. Without a kernel, that is any. */
static json_t *list_superseded(const json_t *answer, bool may_have_less)
{
    json_t *from_kernel = json_object_get(answer, "supersedes");
    if (!answer && !may_have_less)
        return json_null();
    return json_is_array(from_kernel) && !may_have_less ? json_incref(from_kernel) : json_array();
}

json_t *report_of_save(const struct saved_file *file, const struct kernel_answers *answers,
                       bool was_lost, bool has_been_in_image)
{
    bool is_exact = !*file->why_no_image;
    json_t *report = begin_report(file, answers, "not_saved"), *not_portable = json_array();
    json_t *not_saved = json_object_get(report, "not_saved");
    add_named(not_saved, json_object_get(answers->checkpoints, "labels"), "the checkpoint ",
              is_exact ? "its files, under --undo-files, are not saved"
                       : "only an image has those");
    add_items(not_portable, json_object_get(answers->variables, "not_saved"), lack_keys);
    bool may_have_less = file->misses_files || (has_been_in_image && !is_exact);
    json_object_set_new(report, "id", json_string(saved_file_id(file)));
    json_object_set_new(report, "supersedes", list_superseded(answers->variables, may_have_less));
    json_object_set_new(report, "misses_files", json_boolean(file->misses_files));
    json_object_set_new(report, "was_lost", json_boolean(was_lost));
    AUTO_BUFFER note = BUFFER(MIB);
    buffer_add(&note, "Saved ");
    tell_counts(&note, report);
    buffer_printf(&note, " to %s.", file->path);
    tell_lacking(&note, " Not saved: ", not_saved);
    if (is_exact)
        tell_lacking(&note, " Not in the portable part: ", not_portable);
    tell_why_not_exact(&note, report, answers);
    if (was_lost)
        buffer_add(&note, " The kernel was lost before this save, with all its variables.");
    json_object_set_new(report, "not_portable", not_portable);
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

static void add_left_in_image(json_t *lacking, const struct saved_file *file, const json_t *image)
{
    if (!image && file->preface.scratch_files)
        json_array_append_new(lacking,
                              json_pack("{ss ss}", "name", "the files outside the work directory",
                                        "reason", "only the image has those"));
    uint64_t back = (uint64_t)json_integer_value(json_object_get(image, "checkpoints"));
    if (back < file->preface.checkpoints)
        json_array_append_new(lacking,
                              json_pack("{ss ss}", "name", "the named checkpoints", "reason",
                                        image ? "their files, for --undo-files, were not saved"
                                              : "only the image has those"));
}

/* Whether the session has all that the file holds, so that its next save may replace that. */
static bool is_whole(const struct saved_file *file, const struct kernel_answers *answers,
                     const json_t *lacking)
{
    bool is_left_in_image =
        file->preface.image_start && !answers->image && json_array_size(lacking);
    return !file->misses_files && !is_left_in_image &&
           !json_array_size(json_object_get(answers->packages, "not_restored")) &&
           !json_is_false(json_object_get(answers->image, "is_whole")) &&
           !json_is_false(json_object_get(answers->variables, "is_whole"));
}

static void tell_of_move(struct buffer *note, const struct saved_file *file, const char *work_dir)
{
    json_auto_t *former = tame(file->header, "work_dir");
    if (json_string_length(former) &&
        !text_equals(json_text_or(file->header, "work_dir", ""), work_dir))
        buffer_printf(note,
                      " The work directory was %s and is %s, so paths that code has kept "
                      "may lead to the old one.",
                      json_string_value(former), work_dir);
}

json_t *report_of_resume(const struct saved_file *file, const struct kernel_answers *answers,
                         const char *work_dir)
{
    static const char *const keys[] = {"name", "saved", "now", NULL};
    json_t *report = begin_report(file, answers, "not_restored"), *versions = json_array();
    json_t *lacking = json_object_get(report, "not_restored");
    add_named(lacking, json_object_get(answers->image, "notes"), "the ", "an image cannot have it");
    add_left_in_image(lacking, file, answers->image);
    add_items(versions, json_object_get(answers->variables, "versions"), keys);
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
    tell_lacking(&note, " Not restored: ", lacking);
    tell_why_not_exact(&note, report, answers);
    if (answers->image || answers->variables)
        tell_of_move(&note, file, work_dir);
    json_object_set_new(report, "id",
                        is_whole(file, answers, lacking) ? json_string(saved_file_id(file))
                                                         : json_null());
    json_object_set_new(report, "versions", versions);
    json_object_set_new(report, "saved_at", json_integer(saved_at));
    json_object_set_new(report, "note", json_from_bytes(buffer_text(&note), note.size));
    return report;
}
