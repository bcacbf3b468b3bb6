/* What a report says of itself: a closing cell for its reader, and a note for whoever asked. */
#include "formats/report/report.h"

#include "executors/model/secrets.h"
#include "support/text.h"

#define MAX_TOLD 5
#define LACKS_STEPS "The session's record lacks some of the steps that led here."

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static long long number_in(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* As a span of code, in which any text stays text, even inside a table. */
static void add_span(struct buffer *out, const char *text, bool is_in_table)
{
    size_t longest = 0;
    for (const char *run = text; (run = strchr(run, '`')); run += strspn(run, "`"))
        longest = strspn(run, "`") > longest ? strspn(run, "`") : longest;
    AUTO_BUFFER marks = BUFFER(MIB);
    while (marks.size <= longest && buffer_add(&marks, "`"))
        continue;
    const char *padding = longest || !*text ? " " : "";
    buffer_printf(out, "%s%s", buffer_text(&marks), padding);
    for (const char *at = text; *at; at++) {
        buffer_add(out, is_in_table && *at == '|' ? "\\" : "");
        buffer_append(out, (unsigned char)*at < ' ' ? " " : at, 1);
    }
    buffer_printf(out, "%s%s", padding, buffer_text(&marks));
}

static void tell_difference(struct buffer *out, const json_t *difference)
{
    buffer_printf(out, "Cell %lld", number_in(difference, "cell"));
    buffer_printf(out, number_in(difference, "step") ? " (step %lld) " : " ",
                  number_in(difference, "step"));
    const char *phrase = json_text_or(difference, "difference", "");
    const char *failure = "failed with ";
    if (text_starts(phrase, failure)) {
        buffer_add(out, failure);
        add_span(out, phrase + strlen(failure), false);
    } else {
        buffer_add(out, phrase);
    }
    if (json_text_or(difference, "recorded", NULL)) {
        buffer_add(out, ": ");
        add_span(out, json_text_or(difference, "recorded", ""), false);
        buffer_add(out, " became ");
        add_span(out, json_text_or(difference, "replayed", ""), false);
    }
    buffer_add(out, ".");
}

static void tell_verdict(struct buffer *out, const struct report *report, size_t most,
                         const char *separator)
{
    const json_t *differences = json_object_get(report->answer, "differences");
    size_t count = json_array_size(differences);
    if (!count) {
        buffer_add(out, "A replay in a fresh session gave the same output in every cell.");
        return;
    }
    buffer_printf(out, "In a replay in a fresh session, %zu cell%s differed.", count,
                  plural(count));
    if (report->files_not_copied)
        buffer_add(out, " The work directory was too large to copy whole.");
    for (size_t i = 0; i < count && i < most; i++) {
        buffer_add(out, separator);
        tell_difference(out, json_array_get(differences, i));
    }
    if (count > most)
        buffer_add(out, " The report lists the rest.");
}

static void tell_steps(struct buffer *out, const struct report *report)
{
    size_t count = json_array_size(json_object_get(report->answer, "steps")), interrupted = 0;
    size_t all = count + (size_t)number_in(report->answer, "left_out");
    buffer_printf(out, "It has %zu of the session's %zu step%s.", count, all, plural(all));
    if (json_is_false(json_object_get(report->answer, "complete")))
        buffer_add(out, " " LACKS_STEPS);
    for (size_t i = 0; i < cellkeep_notebook_count(report->notebook); i++)
        interrupted += cellkeep_notebook_has_tag(report->notebook, i, "interrupted");
    if (interrupted)
        buffer_printf(out, " A replay may lack part of what was done by %zu interrupted step%s.",
                      interrupted, plural(interrupted));
}

static void add_software(struct buffer *out, const struct report *report)
{
    const json_t *language = json_object_get(report->notebook->metadata, "language_info");
    json_t *packages = json_object_get(report->answer, "packages");
    AUTO_FREE const char **names = json_sorted_keys(packages);
    if (!json_text_or(language, "version", NULL) && !report->image && !json_object_size(packages))
        return;
    buffer_add(out, "\n\n### Software\n\n```text\n");
    AUTO_BUFFER lines = BUFFER(GIB);
    if (json_text_or(language, "version", NULL))
        buffer_printf(&lines, "# %s %s\n", json_text_or(language, "name", ""),
                      json_text_or(language, "version", ""));
    if (report->image)
        buffer_printf(&lines, "# image %s\n", report->image);
    for (size_t i = 0; names && names[i]; i++)
        buffer_printf(&lines, "%s==%s\n", names[i], json_text_or(packages, names[i], ""));
    /* These could end the fence. */
    for (char *mark = lines.data; mark && (mark = strchr(mark, '`'));)
        *mark = '\'';
    buffer_printf(out, "%s```", buffer_text(&lines));
}

static void add_inputs(struct buffer *out, const json_t *answer)
{
    const json_t *inputs = json_object_get(answer, "inputs"), *input;
    if (!json_array_size(inputs))
        return;
    buffer_add(out, "\n\n### Input files\n\n| File | Bytes | SHA-256 |\n|:--|--:|:--|");
    size_t index;
    json_array_foreach(inputs, index, input) {
        buffer_add(out, "\n| ");
        add_span(out, json_text_or(input, "path", ""), true);
        buffer_printf(out, "%s | %lld | ",
                      json_is_true(json_object_get(input, "changed")) ? " (changed since)" : "",
                      number_in(input, "size"));
        if (json_text_or(input, "sha256", NULL))
            add_span(out, json_text_or(input, "sha256", ""), true);
        buffer_add(out, " |");
    }
    if (json_is_false(json_object_get(answer, "inputs_complete")))
        buffer_add(out, "\n\nThe steps read more files than are listed.");
}

static void tell_changed_inputs(struct buffer *out, const json_t *answer)
{
    size_t index, count = 0;
    const json_t *input;
    json_array_foreach(json_object_get(answer, "inputs"), index, input)
        if (json_is_true(json_object_get(input, "changed")) && count++ < MAX_TOLD) {
            buffer_add(out, count > 1 ? ", " : " Changed since a step read it: ");
            add_span(out, json_text_or(input, "path", ""), false);
        }
    buffer_add(out, count > MAX_TOLD ? " and more." : count ? "." : "");
}

/* Before it is worded, which could spell a secret in another way. */
static bool hide_secrets(struct report *report)
{
    size_t index;
    json_t *input;
    json_array_foreach(json_object_get(report->answer, "inputs"), index, input) {
        json_object_del(input, "modified_us");
        json_object_update_missing_new(input, json_pack("{sb}", "changed", false));
    }
    json_t *hidden = secrets_hide(report->notebook->secrets, report->answer);
    json_decref(report->answer);
    return (report->answer = hidden);
}

cellkeep_status report_conclude(struct report *report, cellkeep_error **error)
{
    if (!hide_secrets(report))
        return fail_memory(error);
    AUTO_BUFFER cell = BUFFER(GIB);
    AUTO_BUFFER note = BUFFER(GIB);
    tell_steps(&note, report);
    buffer_printf(&cell, "---\n\n## About this report\n\n%s ", buffer_text(&note));
    tell_changed_inputs(&note, report->answer);
    if (report->verifies) {
        tell_verdict(&cell, report, SIZE_MAX, "\n- ");
        buffer_add(&note, " ");
        tell_verdict(&note, report, MAX_TOLD, " ");
    } else {
        buffer_add(&cell, "It has not been checked by a replay.");
    }
    add_software(&cell, report);
    add_inputs(&cell, report->answer);
    if (cell.failed || note.failed ||
        json_object_set_new(report->notebook->metadata, "cellkeep",
                            json_pack("{so}", "report", json_deep_copy(report->answer))) < 0 ||
        json_object_set_new(report->answer, "note", json_from_bytes(note.data, note.size)) < 0)
        return fail_memory(error);
    return cellkeep_notebook_add_markdown(report->notebook, cell.data, error);
}
