/* A notebook, a result to record in it, and a parameter's JSON, one a record. What is written reads
 * back unchanged, and as a page has nothing that runs. */
#include "support/handles.h"
#include "tests/fuzz/fuzz.h"

static void require_stable(const cellkeep_notebook *notebook)
{
    AUTO_FREE char *text = cellkeep_notebook_to_json(notebook);
    REQUIRE(text);
    AUTO(cellkeep_notebook) *reread = cellkeep_notebook_parse(text, strlen(text), NULL);
    REQUIRE(reread);
    AUTO_FREE char *again = cellkeep_notebook_to_json(reread);
    REQUIRE(text_equals(text, again));
}

static void require_harmless_page(const cellkeep_notebook *notebook)
{
    AUTO_FREE char *page = cellkeep_notebook_to_text(notebook, "page.html", NULL);
    /* Every "<" begins a tag of the page's own making. */
    for (const char *tag = page ? strstr(page, "<body>") : NULL; tag; tag = strchr(tag + 1, '<')) {
        size_t size = strcspn(tag, ">");
        REQUIRE(!text_starts(tag, "<script") && !memchr(tag + 1, '<', size));
    }
    free(cellkeep_notebook_to_text(notebook, "script.py", NULL));
}

void fuzz(const char *data, size_t size)
{
    const char *end = data + size, *record;
    AUTO(cellkeep_error) *error = NULL;
    size = take_record(&data, end, &record);
    AUTO(cellkeep_notebook) *notebook = cellkeep_notebook_parse(record, size, &error);
    REQUIRE(notebook || *cellkeep_error_message(error));
    if (!notebook)
        return;
    require_stable(notebook);

    size = take_record(&data, end, &record);
    AUTO(cellkeep_result) *result = cellkeep_result_from_json(record, size, NULL);
    AUTO_FREE char *parameter = strndup(data, (size_t)(end - data));
    cellkeep_notebook_set_parameter(notebook, "value", parameter, NULL);
    for (size_t cell = 0; cell < cellkeep_notebook_count(notebook); cell++) {
        if (!cellkeep_notebook_is_runnable(notebook, cell))
            continue;
        AUTO(cellkeep_block) *block = cellkeep_notebook_make_block(notebook, cell, NULL);
        REQUIRE(block && cellkeep_notebook_record(notebook, cell, result, NULL) == CELLKEEP_OK);
    }
    AUTO_FREE char *text = cellkeep_notebook_to_json(notebook);
    AUTO(cellkeep_notebook) *recorded =
        text ? cellkeep_notebook_parse(text, strlen(text), NULL) : NULL;
    REQUIRE(recorded);
    require_harmless_page(notebook);
}
