/* A traceback is found within what was printed, and renders as plain text. */
#include "executors/output/traceback.h"
#include "tests/fuzz/fuzz.h"

void fuzz(const char *data, size_t size)
{
    AUTO_FREE char *text = text_valid_copy(data, size, &size);
    const char *start = NULL;
    json_auto_t *error = traceback_parse(text, &start);
    if (!error)
        return;
    REQUIRE(start >= text && start < text + size);
    REQUIRE(*json_text_or(error, "ename", "") && strstr(start, json_text_or(error, "ename", "")));
    for (int shorten = 0; shorten < 2; shorten++) {
        AUTO_BUFFER shown = BUFFER(GIB);
        traceback_render(&shown, json_object_get(error, "traceback"), shorten);
        REQUIRE(is_plain_text(buffer_text(&shown), shown.size));
    }
}
