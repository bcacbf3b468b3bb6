/* A whole agent: asks a model, extracts the code from its reply, has you approve each block, runs
 * it, and feeds the results back, until the model answers without code.
 *
 *   OPENAI_BASE_URL=http://localhost:8080/v1 OPENAI_MODEL=NAME agent "the task" [OPTION=VALUE...]
 *
 * Any OpenAI-compatible chat endpoint will do; set OPENAI_API_KEY if it needs one. The options are
 * cellkeep's, such as docker=on or timeout=300. */
#include <cellkeep.h>

#include <curl/curl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_TURNS = 20,
    MAX_WAIT_SECONDS = 600
};

static const char instructions[] =
    "Solve the task by writing code in ```python or ```bash fences. The blocks run in order in one "
    "live session, so variables persist, and you will be shown their output. When you have the "
    "answer, state it with no code.";

/* Leaving at once is safe: no kernel outlives the process that started it. */
static _Noreturn void quit(const char *what, const char *why)
{
    fprintf(stderr, "agent: %s: %s\n", what, why);
    exit(1);
}

static FILE *open_text(char **text, size_t *size)
{
    FILE *stream = open_memstream(text, size);
    if (!stream)
        quit("cannot go on", "out of memory");
    return stream;
}

/* With control characters, a block could make the terminal show other code than it runs. */
static void show(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        putchar((unsigned char)text[i] >= ' ' || text[i] == '\n' || text[i] == '\t' ? text[i]
                                                                                    : '?');
    if (size && text[size - 1] != '\n')
        putchar('\n');
}

static void add_message(json_t *messages, const char *role, const char *text, size_t size)
{
    if (json_array_append_new(messages, json_pack("{ss ss%}", "role", role, "content", text, size)))
        quit("cannot send a message", "it is not UTF-8");
}

static json_t *post(const char *body)
{
    char url[2048], *answer;
    size_t size;
    long status = 0;
    snprintf(url, sizeof url, "%s/chat/completions", getenv("OPENAI_BASE_URL"));
    FILE *stream = open_text(&answer, &size);
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, getenv("OPENAI_API_KEY"));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, stream);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)MAX_WAIT_SECONDS);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    fclose(stream);
    if (code != CURLE_OK || status != 200)
        quit(url, code != CURLE_OK ? curl_easy_strerror(code) : answer);
    json_t *response = json_loadb(answer, size, JSON_ALLOW_NUL, NULL);
    free(answer);
    return response;
}

/* Returns the model's next message, as a JSON string. */
static json_t *ask(json_t *messages)
{
    json_t *request = json_pack("{ss sO}", "model", getenv("OPENAI_MODEL"), "messages", messages);
    char *body = json_dumps(request, JSON_COMPACT);
    json_t *response = post(body ? body : ""), *reply = NULL;
    json_unpack(response, "{s[{s{sO}}]}", "choices", "message", "content", &reply);
    json_decref(response);
    json_decref(request);
    free(body);
    if (!json_is_string(reply))
        quit("the endpoint's answer", "it holds no message");
    return reply;
}

static bool approve(const cellkeep_block *block)
{
    size_t size;
    const char *code = cellkeep_block_code(block, &size);
    puts("----");
    show(code, size);
    printf("---- Run this %s block? [y/N] ", cellkeep_block_language(block));
    fflush(stdout);
    int first = getchar();
    for (int next = first; next != '\n' && next != EOF;)
        next = getchar();
    return first == 'y' || first == 'Y';
}

/* Writes what the model should know of the block. Returns whether the next may follow. */
static bool run_block(cellkeep_executor *executor, const cellkeep_block *block, FILE *report)
{
    if (!approve(block)) {
        fputs("The user refused to run this block.\n", report);
        return false;
    }
    cellkeep_error *error = NULL;
    cellkeep_result *result = cellkeep_executor_execute(executor, block, &error);
    if (!result)
        quit("cannot run the block", cellkeep_error_message(error));
    size_t size;
    const char *output = cellkeep_result_output(result, &size);
    cellkeep_outcome outcome = cellkeep_result_outcome(result);
    show(output, size);
    fprintf(report, "Status %s, variables %s. Output:\n", cellkeep_outcome_name(outcome),
            cellkeep_state_name(cellkeep_result_state(result)));
    fwrite(output, 1, size, report);
    cellkeep_result_free(result);
    return outcome == CELLKEEP_OUTCOME_OK;
}

/* Writes nothing if the reply has no code. */
static void run_reply(cellkeep_executor *executor, const char *reply, size_t size, FILE *report)
{
    cellkeep_error *error = NULL;
    cellkeep_document *document =
        cellkeep_document_parse(CELLKEEP_FORMAT_MARKDOWN, NULL, reply, size, &error);
    if (!document) {
        fprintf(report, "Nothing was run: %s\n", cellkeep_error_message(error));
        cellkeep_error_free(error);
        return;
    }
    const cellkeep_block *block;
    for (size_t i = 0; (block = cellkeep_document_block(document, i)); i++) {
        const char *language = cellkeep_block_language(block);
        if (!language || !cellkeep_executor_can_run(executor, language))
            continue;
        fprintf(report, "Block %zu: ", i + 1);
        if (!run_block(executor, block, report))
            break;
    }
    cellkeep_document_free(document);
}

static bool converse(cellkeep_executor *executor, const char *task)
{
    json_t *messages = json_array();
    add_message(messages, "system", instructions, strlen(instructions));
    add_message(messages, "user", task, strlen(task));
    bool answered = false;
    for (int turn = 0; turn < MAX_TURNS && !answered; turn++) {
        json_t *reply = ask(messages);
        const char *text = json_string_value(reply);
        size_t size = json_string_length(reply), feedback_size;
        show(text, size);
        add_message(messages, "assistant", text, size);

        char *feedback;
        FILE *report = open_text(&feedback, &feedback_size);
        run_reply(executor, text, size, report);
        fclose(report);
        add_message(messages, "user", feedback, feedback_size);
        answered = feedback_size == 0;
        free(feedback);
        json_decref(reply);
    }
    json_decref(messages);
    return answered;
}

static cellkeep_executor *start(char **settings)
{
    cellkeep_error *error = NULL;
    cellkeep_options *options = cellkeep_options_new();
    if (!options)
        quit("cannot start", "out of memory");
    for (; *settings && !error; settings++) {
        const char *name = strsep(settings, "=");
        cellkeep_options_parse(options, name, *settings, &error);
    }
    cellkeep_executor *executor = error ? NULL : cellkeep_executor_new(options, &error);
    cellkeep_options_free(options);
    if (!executor || cellkeep_executor_start(executor, &error) != CELLKEEP_OK)
        quit("cannot start", cellkeep_error_message(error));
    return executor;
}

int main(int argc, char **argv)
{
    if (argc < 2 || !getenv("OPENAI_BASE_URL") || !getenv("OPENAI_MODEL"))
        quit("usage", "OPENAI_BASE_URL=URL OPENAI_MODEL=NAME agent TASK [OPTION=VALUE...]");
    curl_global_init(CURL_GLOBAL_DEFAULT);
    cellkeep_executor *executor = start(argv + 2);
    bool answered = converse(executor, argv[1]);
    cellkeep_executor_free(executor);
    curl_global_cleanup();
    if (!answered)
        quit("giving up", "the model took too many turns");
    return 0;
}
