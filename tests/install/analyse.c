/* Runs the Markdown on stdin through an installed library, and prints each result as JSON. */
#include <cellkeep.h>

#include <stdio.h>

static void run_document(cellkeep_executor *executor, const cellkeep_document *document,
                         cellkeep_error **error)
{
    for (size_t i = 0; i < cellkeep_document_count(document) && !*error; i++) {
        cellkeep_result *result =
            cellkeep_executor_execute(executor, cellkeep_document_block(document, i), error);
        char *json = result ? cellkeep_result_to_json(result) : NULL;
        if (json)
            puts(json);
        cellkeep_text_free(json);
        cellkeep_result_free(result);
    }
}

int main(void)
{
    static char text[1 << 16];
    size_t size = fread(text, 1, sizeof text, stdin);
    cellkeep_error *error = NULL;
    cellkeep_document *document =
        cellkeep_document_parse(CELLKEEP_FORMAT_MARKDOWN, NULL, text, size, &error);
    cellkeep_executor *executor = document ? cellkeep_executor_new(NULL, &error) : NULL;
    if (executor && cellkeep_executor_start(executor, &error) == CELLKEEP_OK)
        run_document(executor, document, &error);
    cellkeep_executor_free(executor);
    cellkeep_document_free(document);
    if (!error)
        return 0;
    fprintf(stderr, "%s\n", cellkeep_error_message(error));
    cellkeep_error_free(error);
    return 1;
}
