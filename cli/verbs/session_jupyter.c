/* The kernelspec by which JupyterLab and VS Code join a session. */
#include "cli/verbs/session_jupyter.h"

#include "cli/drivers/client.h"
#include "cli/report.h"
#include "cli/verbs/jupyter/bridge.h"
#include "servers/socket/address.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>

#define KERNEL_PREFIX "cellkeep-session-"
#define SPEC_FILE "kernel.json"

static const struct usage usage = {
    .synopsis = "session jupyter NAME [OPTIONS]",
    .about = "Registers a kernel that joins the session, to choose in JupyterLab or VS Code. Cells "
             "take\ntheir turn with its other blocks, and closing the notebook leaves it alive.",
    .flags =
        (const struct flag[]){
            {"prefix", "DIR", "register it in DIR/share/jupyter, not for this user"},
            {"remove", NULL, "take it off the list again"},
            {"serve", "FILE", "be that kernel, with this connection file"},
            {"json", NULL, "print the answer as JSON"},
            {0},
        },
    .least_operands = 1,
    .most_operands = 1,
};

static char *find_folder(const char *name, const char *prefix)
{
    AUTO_FREE char *kernels = path_of_kernelspecs(prefix);
    AUTO_FREE char *given = kernels ? text_format("%s/" KERNEL_PREFIX "%s", kernels, name) : NULL;
    char *folder = given ? path_absolute(given) : NULL;
    /* Jupyter knows kernels by their names in lower case. */
    for (char *letter = folder ? strrchr(folder, '/') : NULL; letter && *letter; letter++)
        *letter = (char)tolower(*letter);
    return folder;
}

static json_t *make_spec(const char *name, const json_t *status)
{
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    return json_pack("{s[ssssss] so ss ss s{ss*} s{sb}}", "argv", program, "session", "jupyter",
                     name, "--serve", "{connection_file}", "display_name",
                     json_sprintf("Session %s (cellkeep)", name), "language",
                     json_text_or(status, "language", "python"), "interrupt_mode", "message", "env",
                     "CELLKEEP_SESSION_DIR", path_from_env("CELLKEEP_SESSION_DIR"), "metadata",
                     "debugger", false);
}

static cellkeep_status write_spec(const char *name, const char *folder, const char *file,
                                  cellkeep_error **error)
{
    AUTO_VIEW view = view_new(false);
    AUTO(client) *client = client_connect(name, &view, error);
    json_auto_t *status = client ? client_request(client, "status", NULL, NULL, error) : NULL;
    if (!status)
        return cellkeep_error_status(*error);
    json_auto_t *spec = make_spec(name, status);
    AUTO_FREE char *text = spec ? json_dumps(spec, JSON_INDENT(1)) : NULL;
    if (!text)
        return fail(error, CELLKEEP_INVALID, "the path of this program is not UTF-8");
    if (!folder_make(folder, 0755) || (unlink(file) < 0 && errno != ENOENT) ||
        !file_create(AT_FDCWD, file, 0644, text, strlen(text)))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot write %s", file);
    return CELLKEEP_OK;
}

static cellkeep_status change_list(const struct arguments *arguments, cellkeep_error **error)
{
    const char *name = arguments_operand(arguments, 0);
    AUTO_FREE char *folder = find_folder(name, arguments_value(arguments, "prefix"));
    AUTO_FREE char *file = folder ? text_format("%s/" SPEC_FILE, folder) : NULL;
    bool removes = arguments_have(arguments, "remove");
    if (!file)
        return fail(error, CELLKEEP_INVALID,
                    "there is no usable folder for kernels; name one with --prefix");
    if (!removes)
        TRY(write_spec(name, folder, file, error));
    else if (unlink(file) < 0 || rmdir(folder) < 0)
        return fail_errno(error, CELLKEEP_INVALID, "cannot remove %s", folder);
    json_auto_t *answer = json_pack("{ss ss so}", "name", name, "kernel", strrchr(folder, '/') + 1,
                                    "path", json_from_bytes(folder, strlen(folder)));
    if (arguments_have(arguments, "json"))
        print_json(answer);
    else if (removes)
        print_format("Removed %s.\n", folder);
    else
        print_format("In JupyterLab or VS Code, choose the kernel 'Session %s (cellkeep)'.\n",
                     name);
    return CELLKEEP_OK;
}

int session_jupyter(int argc, char **argv)
{
    AUTO_ARGUMENTS arguments;
    if (!arguments_parse(&arguments, &usage, argc, argv))
        return arguments.exit_code;
    AUTO(cellkeep_error) *error = NULL;
    const char *name = arguments_operand(&arguments, 0);
    const char *connection_file = arguments_value(&arguments, "serve");
    if (address_check_name(name, &error) ||
        (connection_file ? bridge_serve(name, connection_file, &error)
                         : change_list(&arguments, &error)))
        return report_error(error);
    return 0;
}
