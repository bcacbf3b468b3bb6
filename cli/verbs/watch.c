#include "cli/arguments.h"
#include "cli/report.h"
#include "cli/session_flags.h"
#include "cli/signals.h"
#include "cli/verbs/verbs.h"
#include "servers/http/spool.h"
#include "servers/socket/address.h"
#include "servers/watch/local.h"
#include "support/files.h"
#include "support/handles.h"
#include "support/remove.h"
#include "support/spawn.h"
#include "support/text.h"

#include <fcntl.h>
#include <stdio.h>

static const struct usage usage = {
    .synopsis = "watch [NAME] [OPTIONS]",
    .about = "Opens a page that shows your sessions as they run, and lets you step into them.\n"
             "It prints the page's address, which is secret, and serves it until Ctrl-C.",
    .flags =
        (const struct flag[]){
            {"port", "PORT", "the port to listen on, at 127.0.0.1 (any that is free)"},
            {"no-browser", NULL, "only print the address"},
            {0},
        },
    .most_operands = 1,
};

struct opening {
    /* May be NULL. */
    const char *name;
    bool wants_browser;
    /* Has the file that leads the browser to the page. */
    char *folder;
};

/* By way of a private file, since other users can read a command line. */
static void open_browser(struct opening *opening, const char *url)
{
    AUTO_FREE char *folder = text_format("%s/cellkeep-watch-XXXXXX", spool_folder());
    if (!folder || !mkdtemp(folder))
        return;
    opening->folder = TAKE(folder);
    AUTO_FREE char *path = text_format("%s/open.html", opening->folder);
    AUTO_FREE char *page =
        text_format("<!doctype html><meta http-equiv=refresh content=\"0;url=%s\">\n", url);
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct spawning how = {
        .program = "xdg-open",
        .argv = (char *[]){"xdg-open", path, NULL},
        .stream = nothing,
        .complaints = -1,
        .is_detached = true,
    };
    pid_t pid;
    if (!path || !page || !file_create(AT_FDCWD, path, 0600, page, strlen(page)) ||
        spawn_program(&pid, &how))
        report_notice("no browser could be started, so open that address yourself");
}

static void announce(const char *page, void *data)
{
    struct opening *opening = data;
    AUTO_FREE char *url = opening->name ? text_format("%s&session=%s", page, opening->name) : NULL;
    print_format("%s\n", url ? url : page);
    fflush(stdout);
    if (opening->wants_browser)
        open_browser(opening, url ? url : page);
}

int verb_watch(int argc, char **argv)
{
    AUTO_ARGUMENTS arguments = {0};
    if (!arguments_parse(&arguments, &usage, argc, argv))
        return arguments.exit_code;
    bool has_screen = path_from_env("DISPLAY") || path_from_env("WAYLAND_DISPLAY");
    struct opening opening = {arguments_operand(&arguments, 0),
                              has_screen && !arguments_have(&arguments, "no-browser")};
    AUTO(cellkeep_error) *error = NULL;
    AUTO_CLOSE int session = -1;
    size_t port = 0;
    if (session_flags_read_count(&arguments, "port", 0, UINT16_MAX, &port, &error) ||
        (opening.name && address_connect(opening.name, &session, &error)))
        return report_error(error);
    close_descriptor(&session);
    signals_catch();
    cellkeep_status status =
        watch_serve_locally((unsigned)port, announce, &opening, signals_fd(), &error);
    if (opening.folder)
        remove_tree(opening.folder);
    free(opening.folder);
    return status == CELLKEEP_OK ? 0 : report_error(error);
}
