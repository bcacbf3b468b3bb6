#include "cli/verbs/session_values.h"

#include "cli/drivers/client.h"
#include "cli/report.h"
#include "cli/session_flags.h"
#include "cli/signals.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

static const struct flag flags[] = {
    {"timeout", "SECONDS", "for the kernel's part; 0 is none (the session's)"},
    {0},
};

static const struct usage set_usage = {
    .synopsis = "session set-value NAME VARIABLE [JSON] [OPTIONS]",
    .about = "Gives a variable a value. Without JSON, reads that, or what get-value wrote, from "
             "standard\ninput.",
    .flags = flags,
    .least_operands = 2,
    .most_operands = 3,
};

static const struct usage get_usage = {
    .synopsis = "session get-value NAME EXPRESSION [OPTIONS]",
    .about = "Prints the value of a Python expression as JSON. Bytes, arrays and tables follow the "
             "JSON\nin binary, and are not written to a terminal.",
    .flags = flags,
    .least_operands = 2,
    .most_operands = 2,
};

/* Returns the exit code. */
static int request(const struct arguments *arguments, const char *type, const struct buffer *body,
                   struct socket_frame *reply)
{
    AUTO(cellkeep_error) *error = NULL;
    double seconds = -1;
    if (session_flags_read_seconds(arguments, "timeout", &seconds, &error))
        return report_error(error);
    signals_catch();
    AUTO_VIEW view = view_new(false);
    AUTO(client) *client = client_connect(arguments_operand(arguments, 0), &view, &error);
    if (client && !client_exchange(client, type, json_pack("{sf}", "timeout", seconds), body->data,
                                   body->size, reply, &error))
        return 0;
    int code = report_error(error);
    bool lives_on = client && client->was_refused;
    return lives_on && cellkeep_error_status(error) == CELLKEEP_UNAVAILABLE ? EXIT_FAILURE : code;
}

int session_set_value(int argc, char **argv)
{
    AUTO_ARGUMENTS arguments;
    if (!arguments_parse(&arguments, &set_usage, argc, argv))
        return arguments.exit_code;
    const char *variable = arguments_operand(&arguments, 1);
    const char *json = arguments_operand(&arguments, 2);
    AUTO_BUFFER body = BUFFER(strlen(variable) + 1 + CELLKEEP_MAX_VALUE_SIZE);
    AUTO(cellkeep_error) *error = NULL;
    if (!buffer_append(&body, variable, strlen(variable) + 1) ||
        !(json ? buffer_add(&body, json) : file_read_all(STDIN_FILENO, &body))) {
        fail_errno(&error, CELLKEEP_INVALID, "cannot read the value, which may take %zu MiB",
                   CELLKEEP_MAX_VALUE_SIZE / MIB);
        return report_error(error);
    }
    AUTO_FRAME reply = {0};
    return request(&arguments, "set-value", &body, &reply);
}

int session_get_value(int argc, char **argv)
{
    AUTO_ARGUMENTS arguments;
    if (!arguments_parse(&arguments, &get_usage, argc, argv))
        return arguments.exit_code;
    AUTO_BUFFER body = BUFFER(GIB);
    buffer_add(&body, arguments_operand(&arguments, 1));
    AUTO_FRAME reply = {0};
    int code = request(&arguments, "get-value", &body, &reply);
    if (code || !reply.body)
        return code;
    bool is_all_json = strlen(reply.body) == reply.size;
    if (!is_all_json && isatty(STDOUT_FILENO))
        return report_usage("the value has binary parts; send it to a file, or ask for less, as "
                            "with .tolist() or .to_dict()");
    if (isatty(STDOUT_FILENO)) {
        view_text(reply.body);
        return 0;
    }
    print_bytes(reply.body, reply.size);
    if (is_all_json)
        print_bytes("\n", 1);
    return 0;
}
