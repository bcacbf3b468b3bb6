/* Whether a replayed cell showed the same. Left aside are stderr, which has warnings and progress
 * bars; tracebacks, but not their errors; addresses; and where the work directory is. */
#include "formats/report/report.h"

#include "executors/output/html.h"
#include "formats/source.h"
#include "support/text.h"

#include <sodium.h>

#define MAX_QUOTED 120
#define CONTEXT_BEFORE 60
#define WORK_DIR_MARK "$PWD"
#define ADDRESS_START " at 0x"

void report_move_paths(struct buffer *out, const char *text, const char *old, const char *new)
{
    const char *start = text;
    size_t size = strlen(old);
    for (const char *found; size > 1 && (found = strstr(text, old)); text = found + size) {
        bool is_whole = !source_is_one_of(found + size, NAME_CHARACTERS "-.") &&
                        (found == start || !source_is_one_of(found - 1, NAME_CHARACTERS "-."));
        buffer_append(out, text, (size_t)(found - text));
        buffer_add(out, is_whole ? new : old);
    }
    buffer_add(out, text);
}

static void add_steady(struct buffer *out, const struct buffer *raw, const char *work_dir)
{
    AUTO_BUFFER moved = BUFFER(out->ceiling);
    report_move_paths(&moved, buffer_text(raw), work_dir, WORK_DIR_MARK);
    const char *text = buffer_text(&moved);
    for (const char *found; (found = strstr(text, ADDRESS_START));) {
        found += strlen(ADDRESS_START);
        buffer_append(out, text, (size_t)(found - text));
        text = found + strspn(found, "0123456789abcdefABCDEF");
    }
    buffer_add(out, text);
    out->failed |= raw->failed || moved.failed;
}

static void add_digest(struct buffer *out, const char *type, const json_t *content)
{
    AUTO_BUFFER text = BUFFER(2 * GIB);
    json_write(&text, content, JSON_ENCODE_ANY | JSON_SORT_KEYS | JSON_WRITE_NAN);
    unsigned char sum[crypto_generichash_BYTES_MIN];
    char digits[2 * sizeof sum + 1];
    crypto_generichash(sum, sizeof sum, (const unsigned char *)buffer_text(&text), text.size, NULL,
                       0);
    buffer_printf(out, "%s %s\n", type, sodium_bin2hex(digits, sizeof digits, sum, sizeof sum));
}

/* Of HTML only the words count, and of a drawing nothing: libraries put random ids in both. */
static void add_display(struct buffer *text, struct buffer *pictures, json_t *bundle)
{
    AUTO_FREE const char **types = json_sorted_keys(bundle);
    for (size_t i = 0; types && types[i]; i++) {
        const json_t *content = json_object_get(bundle, types[i]);
        AUTO_BUFFER html = BUFFER(2 * GIB);
        if (text_equals(types[i], "text/html")) {
            json_join(&html, content);
            html_render(text, buffer_text(&html));
        } else if (text_starts(types[i], "text/")) {
            json_join(text, content);
        } else if (!text_among(types[i], "image/svg+xml application/javascript") &&
                   !strstr(types[i], "widget")) {
            add_digest(pictures, types[i], content);
        }
        buffer_add(text, "\n");
    }
}

struct essence {
    /* Apart, since a kernel may send printed text and displays in either order. */
    struct buffer printed, shown, pictures;
};

static void essence_free(struct essence *essence)
{
    buffer_free(&essence->printed);
    buffer_free(&essence->shown);
    buffer_free(&essence->pictures);
}

static struct essence essence_of(struct shown cell)
{
    struct essence essence = {BUFFER(2 * GIB), BUFFER(2 * GIB), BUFFER(GIB)};
    AUTO_BUFFER printed = BUFFER(2 * GIB);
    AUTO_BUFFER shown = BUFFER(2 * GIB);
    size_t index;
    const json_t *output;
    json_array_foreach(cell.outputs, index, output) {
        if (text_equals(json_text_or(output, "name", NULL), "stdout"))
            json_join(&printed, json_object_get(output, "text"));
        else if (json_object_get(output, "ename"))
            buffer_printf(&shown, "%s: %s\n", json_text_or(output, "ename", ""),
                          json_text_or(output, "evalue", ""));
        else if (json_object_get(output, "data"))
            add_display(&shown, &essence.pictures, json_object_get(output, "data"));
    }
    add_steady(&essence.printed, &printed, cell.work_dir);
    add_steady(&essence.shown, &shown, cell.work_dir);
    return essence;
}

static json_t *quote(const char *text)
{
    size_t size = strcspn(text, "\n");
    return json_from_bytes(text, text_skip_characters(text, size, MAX_QUOTED));
}

static json_t *compare_text(const struct buffer *recorded, const struct buffer *replayed)
{
    if (recorded->failed || replayed->failed)
        return json_pack("{ss}", "difference", "had too much output to compare");
    const char *one = buffer_text(recorded), *other = buffer_text(replayed);
    size_t same = 0;
    while (one[same] && one[same] == other[same])
        same++;
    if (one[same] == other[same])
        return NULL;
    size_t start = same;
    while (start && one[start - 1] != '\n' &&
           (same - start < CONTEXT_BEFORE || text_is_continuation(one[start])))
        start--;
    return json_pack("{ss so so}", "difference", "gave other output", "recorded",
                     quote(one + start), "replayed", quote(other + start));
}

json_t *report_compare(struct shown recorded, struct shown replayed)
{
    CLEANUP(essence_free) struct essence one = essence_of(recorded);
    CLEANUP(essence_free) struct essence other = essence_of(replayed);
    json_t *difference = compare_text(&one.printed, &other.printed);
    difference = difference ? difference : compare_text(&one.shown, &other.shown);
    if (difference || text_equals(buffer_text(&one.pictures), buffer_text(&other.pictures)))
        return difference;
    return json_pack("{ss}", "difference", "gave another figure");
}
