#include "cli/verbs/session_wait.h"

#include "cli/drivers/client.h"
#include "cli/report.h"
#include "cli/session_flags.h"
#include "cli/signals.h"
#include "support/clock.h"
#include "support/handles.h"
#include "support/json.h"

#include <sysexits.h>

static const struct usage usage = {
    .synopsis = "session wait NAME [HANDLE] [OPTIONS]",
    .about = "Prints the result of a block from 'cellkeep run --detach' once it has ended. Without "
             "a\nHANDLE, does so for each block whose end has not been printed yet.",
    .flags =
        (const struct flag[]){
            {"at-most", "SECONDS", "then print the new output, and exit with 75 (no limit)"},
            {"json", NULL, "print one JSON object a line, as each block ends"},
            {0},
        },
    .least_operands = 1,
    .most_operands = 2,
};

static int show_unfinished(const struct view *view, const json_t *state)
{
    if (view->json) {
        print_json(state);
        return EX_TEMPFAIL;
    }
    const json_t *output = json_object_get(state, "output");
    if (isatty(STDOUT_FILENO))
        view_text(json_string_value(output));
    else
        print_bytes(json_string_value(output), json_string_length(output));
    report_notice("block %s is still %s", json_text_or(state, "handle", ""),
                  json_text_or(state, "status", ""));
    return EX_TEMPFAIL;
}

static int show_not_run(const struct view *view, const char *handle, const char *reason)
{
    json_auto_t *line =
        json_pack("{ss ss ss}", "handle", handle, "status", "not_run", "note", reason);
    if (view->json)
        print_json(line);
    else
        report_notice("%s", reason);
    return EXIT_FAILURE;
}

static int show_result(const struct view *view, const char *handle, json_t *fields)
{
    const json_t *output = json_object_get(fields, "output");
    size_t size = json_string_length(output);
    if (view->json) {
        json_object_set_new(fields, "handle", json_string(handle));
        print_json(fields);
    } else {
        print_bytes(json_string_value(output), size);
        if (size && json_string_value(output)[size - 1] != '\n')
            print_bytes("\n", 1);
    }
    return (int)json_integer_value(json_object_get(fields, "exit_code"));
}

static cellkeep_status wait_for_blocks(const struct arguments *arguments, int *code,
                                       cellkeep_error **error)
{
    double seconds = -1;
    TRY(session_flags_read_seconds(arguments, "at-most", &seconds, error));
    int64_t began = clock_now();
    const char *only = arguments_operand(arguments, 1);
    signals_catch();
    AUTO_VIEW view = view_new(arguments_have(arguments, "json"));
    AUTO(client) *client = client_connect(arguments_operand(arguments, 0), &view, error);
    for (bool goes_on = client; goes_on;) {
        double spent = (double)(clock_now() - began) / SECOND;
        json_t *header = seconds < 0
                             ? NULL
                             : json_pack("{sf}", "seconds", spent < seconds ? seconds - spent : 0);
        json_auto_t *answer = client_request(client, "wait", header, only, error);
        if (!answer)
            return CELLKEEP_UNAVAILABLE;
        json_t *result = json_object_get(answer, "result");
        const char *handle = json_text_or(answer, "handle", "");
        const char *problem = json_text_or(answer, "problem", NULL);
        if (!result && !problem) {
            *code = show_unfinished(&view, answer);
            break;
        }
        int own =
            result ? show_result(&view, handle, result) : show_not_run(&view, handle, problem);
        *code = *code ? *code : own;
        goes_on = !only && json_is_true(json_object_get(answer, "more"));
    }
    return client ? CELLKEEP_OK : CELLKEEP_UNAVAILABLE;
}

int session_wait(int argc, char **argv)
{
    AUTO_ARGUMENTS arguments;
    if (!arguments_parse(&arguments, &usage, argc, argv))
        return arguments.exit_code;
    AUTO(cellkeep_error) *error = NULL;
    int code = 0;
    return wait_for_blocks(&arguments, &code, &error) ? report_error(error) : code;
}
