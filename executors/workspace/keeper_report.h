/* A keeper's report, put into words. It may come from a place, and is not trusted. */
#pragma once

#include "stream/undo_messages.h"

#include <jansson.h>

struct keeper_report {
    uint32_t counts[FACT_KINDS];
    /* By kind, arrays of the first few: {"path", "problem"}. */
    json_t *facts[FACT_KINDS];
};

/* False if it is malformed. It is to be cleared either way. */
bool keeper_report_read(struct keeper_report *report, const struct packet *packet);
/* Makes one that says only that the request failed. */
void keeper_report_fail(struct keeper_report *report, const char *problem);
void keeper_report_clear(struct keeper_report *report);

/* A phrase on what a mark lacks, or NULL. To be freed. */
char *keeper_report_gap(const struct keeper_report *report);
/* A new array of the paths that it gives of one kind. */
json_t *keeper_report_paths(const struct keeper_report *report, enum undo_fact kind);
/* A result's "file_undo", in which "kept_in" is null. */
json_t *keeper_report_as_undo(const struct keeper_report *report);
