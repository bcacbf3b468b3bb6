#include "executors/workspace/keeper_report.h"

#include "executors/workspace/orders.h"
#include "support/json.h"
#include "support/text.h"

#include <errno.h>

#define NAMED_IN_GAP 3
#define SHOWN_PATH 120

static const char *explain(int failure)
{
    switch (failure) {
    case UNDO_OVER_BUDGET:
        return "over --undo-budget";
    case UNDO_TOO_MANY:
        return "the work directory has over 500,000 files and folders";
    case UNDO_NO_MARK:
        return "there are no copies from then";
    case UNDO_ROOT_IS_LINK:
        return "a link or a file has taken the work directory's place";
    case UNDO_WITH_DATABASE:
        return "another file of its database is left";
    case UNDO_WITH_REPOSITORY:
        return "another file of its repository is left";
    case UNDO_ONLY_COPY:
        return "it is a renamed file of which there is no copy";
    case ENOSPC:
    case EDQUOT:
        return "the disk is too full";
    default:
        return explain_file_failure(failure);
    }
}

static void add_fact(struct keeper_report *report, size_t kind, const char *path,
                     const char *problem)
{
    if (!report->facts[kind])
        report->facts[kind] = json_array();
    json_array_append_new(
        report->facts[kind],
        json_pack("{so ss}", "path", json_from_bytes(path, strlen(path)), "problem", problem));
}

bool keeper_report_read(struct keeper_report *report, const struct packet *packet)
{
    *report = (struct keeper_report){0};
    size_t at = 0;
    if (packet->size < FACT_KINDS * NUMBER_SIZE)
        return false;
    for (size_t kind = 0; kind < FACT_KINDS; kind++, at += NUMBER_SIZE)
        report->counts[kind] = packet_number(packet->payload + at);
    while (packet->size - at > 2 * NUMBER_SIZE) {
        uint32_t kind = packet_number(packet->payload + at);
        int failure = (int)packet_number(packet->payload + at + NUMBER_SIZE);
        at += 2 * NUMBER_SIZE;
        const char *path = packet->payload + at;
        size_t size = strnlen(path, packet->size - at);
        if (kind >= FACT_KINDS || size == packet->size - at || size >= PATH_MAX ||
            json_array_size(report->facts[kind]) >= MAX_FACTS_OF_A_KIND ||
            json_array_size(report->facts[kind]) >= report->counts[kind])
            return false;
        add_fact(report, kind, *path ? path : ".", explain(failure));
        at += size + 1;
    }
    return at == packet->size;
}

void keeper_report_fail(struct keeper_report *report, const char *problem)
{
    *report = (struct keeper_report){.counts[FACT_FAILURE] = 1};
    add_fact(report, FACT_FAILURE, "", problem);
}

void keeper_report_clear(struct keeper_report *report)
{
    for (size_t kind = 0; kind < FACT_KINDS; kind++)
        json_decref(TAKE(report->facts[kind]));
}

/* A path may have anything in it, and this goes into a line of text. */
static void add_path(struct buffer *text, const json_t *fact)
{
    const char *path = json_text_or(fact, "path", "");
    size_t size = text_skip_characters(path, strlen(path), SHOWN_PATH);
    for (size_t i = 0; i < size; i++)
        buffer_append(text, (unsigned char)path[i] < ' ' ? "?" : &path[i], 1);
    buffer_add(text, path[size] ? "..." : "");
}

static char *list_problems(const struct keeper_report *report, enum undo_fact kind)
{
    const json_t *facts = report->facts[kind];
    AUTO_BUFFER text = BUFFER(4 * KIB);
    size_t named = 0;
    for (; named < json_array_size(facts) && named < NAMED_IN_GAP; named++) {
        const json_t *fact = json_array_get(facts, named);
        buffer_add(&text, named ? ", " : "");
        add_path(&text, fact);
        buffer_printf(&text, " (%s)", json_text_or(fact, "problem", ""));
    }
    if (named && report->counts[kind] > named)
        buffer_printf(&text, " and %zu more", report->counts[kind] - named);
    return named ? buffer_take(&text) : NULL;
}

/* For both: everything if the request failed, else the facts of one kind. */
static char *tell_lack(const struct keeper_report *report, enum undo_fact kind)
{
    const char *failure =
        json_text_or(json_array_get(report->facts[FACT_FAILURE], 0), "problem", NULL);
    return failure ? text_format("the whole work directory (%s)", failure)
                   : list_problems(report, kind);
}

char *keeper_report_gap(const struct keeper_report *report)
{
    return tell_lack(report, FACT_UNCOVERED);
}

json_t *keeper_report_paths(const struct keeper_report *report, enum undo_fact kind)
{
    json_t *paths = json_array();
    for (size_t i = 0; i < json_array_size(report->facts[kind]); i++)
        json_array_append(paths, json_object_get(json_array_get(report->facts[kind], i), "path"));
    return paths;
}

json_t *keeper_report_as_undo(const struct keeper_report *report)
{
    static const struct {
        enum undo_fact kind;
        const char *list, *count;
    } members[] = {
        {FACT_PUT_BACK, "put_back", "put_back_count"},
        {FACT_REMOVED, "removed", "removed_count"},
        {FACT_LEFT, "left", "left_count"},
        {FACT_SPARED, "spared", "spared_count"},
    };
    AUTO_FREE char *problem = tell_lack(report, FACT_LEFT);
    json_t *undo = json_pack("{sn ss?}", "kept_in", "problem", problem);
    for (size_t i = 0; i < COUNT(members); i++) {
        enum undo_fact kind = members[i].kind;
        json_object_set_new(undo, members[i].list, keeper_report_paths(report, kind));
        json_object_set_new(undo, members[i].count, json_integer(report->counts[kind]));
    }
    return undo;
}
