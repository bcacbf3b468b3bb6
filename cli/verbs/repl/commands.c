#include "cli/verbs/repl/commands.h"

#include "cli/drivers/client.h"
#include "cli/report.h"
#include "sessions/listings.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/json.h"
#include "support/text.h"

#include <string.h>

#define BLANKS " \t"
#define DIGITS "0123456789"
#define MOST_DIGITS 15

/* Each takes the rest of the line, and adds its answer to `out`. */
typedef cellkeep_status command_run(struct driver *driver, const char *rest, struct buffer *out,
                                    cellkeep_error **error);

static bool read_step(const char *text, size_t *step)
{
    size_t size = strspn(text, DIGITS);
    *step = strtoull(text, NULL, 10);
    return size && size <= MOST_DIGITS && !text[size];
}

static cellkeep_status history(struct driver *driver, const char *rest, struct buffer *out,
                               cellkeep_error **error)
{
    if (*rest)
        return fail(error, CELLKEEP_INVALID, "nothing may follow :history");
    json_auto_t *answer = driver->kind->query(driver, CELLKEEP_QUERY_HISTORY, "", 0, error);
    if (answer)
        listing_history(out, answer);
    return cellkeep_error_status(*error);
}

static cellkeep_status roll_back(struct driver *driver, const char *rest, struct buffer *out,
                                 cellkeep_error **error)
{
    size_t step;
    if (!*rest)
        return fail(error, CELLKEEP_INVALID, ":rollback needs a step's number, or a label");
    cellkeep_query query =
        read_step(rest, &step) ? CELLKEEP_QUERY_ROLLBACK_TO_STEP : CELLKEEP_QUERY_ROLLBACK;
    json_auto_t *answer = driver->kind->query(driver, query, rest, step, error);
    if (answer)
        listing_rollback(out, answer);
    return cellkeep_error_status(*error);
}

static cellkeep_status fork_session(struct driver *driver, const char *rest, struct buffer *out,
                                    cellkeep_error **error)
{
    AUTO_FREE char *name = strndup(rest, strcspn(rest, BLANKS));
    if (!name)
        return fail_memory(error);
    const char *number = rest + strlen(name) + strspn(rest + strlen(name), BLANKS);
    size_t step = 0;
    if (!driver->session)
        return fail(error, CELLKEEP_INVALID, "only a named session can be forked; see --session");
    if (!*name || (*number && !read_step(number, &step)))
        return fail(error, CELLKEEP_INVALID,
                    ":fork needs a new name, and may have a step's number");
    json_t *header = *number ? json_pack("{sI}", "step", (json_int_t)step) : NULL;
    json_auto_t *answer = client_request((struct client *)driver, "fork", header, name, error);
    if (answer) {
        buffer_printf(out, "Forked as %s.\n", name);
        listing_not_restored(out, answer);
    }
    return cellkeep_error_status(*error);
}

/* Takes it off the end of the text, if it is there. */
static bool take_flag(char *text, const char *flag)
{
    size_t size = strlen(text) - strlen(flag);
    if (!text_ends(text, flag) || (size && !strchr(BLANKS, text[size - 1])))
        return false;
    while (size && strchr(BLANKS, text[size - 1]))
        size--;
    text[size] = '\0';
    return true;
}

static cellkeep_status export(struct driver *driver, const char *rest, struct buffer *out,
                              cellkeep_error **error)
{
    AUTO_FREE char *name = strdup(rest);
    if (!name)
        return fail_memory(error);
    bool clean = take_flag(name, "--clean"), verify = take_flag(name, "--verify");
    clean |= take_flag(name, "--clean");
    if (!*name || *name == '-')
        return fail(error, CELLKEEP_INVALID, ":export needs a file's name, before any flag");
    AUTO_FREE char *path = path_absolute(name);
    if (!path)
        return fail_errno(error, CELLKEEP_INVALID, "cannot find %s", name);
    json_auto_t *answer = driver->kind->export(driver, path, clean, verify, error);
    const char *note = json_text_or(answer, "note", "");
    if (answer)
        buffer_printf(out, "Saved %s.%s%s\n", name, *note ? " " : "", note);
    return cellkeep_error_status(*error);
}

static const struct {
    const char *name, *operands, *about;
    command_run *run;
} commands[] = {
    {":history", "", "list the steps, and what each changed", history},
    {":rollback", "STEP", "go back to a step, or to a named checkpoint", roll_back},
    {":fork", "NEW [STEP]", "copy a named session into a new one", fork_session},
    {":export", "OUT [--clean] [--verify]", "save a notebook, a script or a page", export},
};

bool commands_is_one(const char *line)
{
    return line[0] == ':' && line[1] >= 'a' && line[1] <= 'z' && !strchr(line, '\n');
}

static void list_commands(struct buffer *out)
{
    for (size_t i = 0; i < COUNT(commands); i++)
        buffer_printf(out, "%s %-*s  %s\n", commands[i].name, 34 - (int)strlen(commands[i].name),
                      commands[i].operands, commands[i].about);
}

void commands_run(struct driver *driver, const char *line)
{
    size_t size = strcspn(line, BLANKS), found = 0;
    while (found < COUNT(commands) &&
           (strlen(commands[found].name) != size || !text_starts(line, commands[found].name)))
        found++;
    AUTO_FREE char *rest = strdup(line + size + strspn(line + size, BLANKS));
    for (size_t end = rest ? strlen(rest) : 0; end && strchr(BLANKS, rest[end - 1]);)
        rest[--end] = '\0';
    AUTO_BUFFER out = BUFFER(GIB);
    AUTO(cellkeep_error) *error = NULL;
    if (found == COUNT(commands))
        list_commands(&out);
    else if (rest ? commands[found].run(driver, rest, &out, &error) : fail_memory(&error))
        report_notice("%s", cellkeep_error_message(error));
    view_text(buffer_text(&out));
}
