/* Whatever a place sends as its keeper's report, the words made of it are short lines of text. */
#include "executors/workspace/keeper_report.h"
#include "tests/fuzz/fuzz.h"

void fuzz(const char *data, size_t size)
{
    CLEANUP(keeper_report_clear) struct keeper_report report;
    struct packet packet = {PACKET_UNDO, FILES_CHANNEL, UNDO_REPORT, (uint32_t)size, data};
    if (!keeper_report_read(&report, &packet))
        return;
    AUTO_FREE char *gap = keeper_report_gap(&report);
    REQUIRE(!gap || (is_plain_text(gap, strlen(gap)) && !strchr(gap, '\n')));
    json_auto_t *undo = keeper_report_as_undo(&report);
    AUTO_FREE char *text = json_to_text(undo);
    json_auto_t *again = text ? strict_json(text, strlen(text)) : NULL;
    REQUIRE(json_is_array(json_object_get(again, "left")));
    REQUIRE(json_array_size(json_object_get(again, "left")) <= report.counts[FACT_LEFT]);
}
