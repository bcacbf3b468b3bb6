#include "cli/report.h"
#include "cli/signals.h"
#include "cli/verbs/verbs.h"
#include "support/text.h"

#include <fcntl.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *help;
} verbs[] = {
    {"run", verb_run, "run a Markdown reply, a script, a notebook or code, block by block"},
    {"repl", verb_repl, "type code and see its results"},
    {"session", verb_session, "keep sessions alive in the background, by name"},
    {"watch", verb_watch, "watch sessions in a browser, and step into them"},
    {"mcp", verb_mcp, "serve the Model Context Protocol on stdin and stdout"},
    {"serve", verb_serve, "serve it over HTTP, to several owners"},
    {"kernels", verb_kernels,
     "list the Jupyter kernels on this machine, or install the bundled one"},
    {"image", verb_image, "build a Docker image to run code in"},
    {"doctor", verb_doctor, "check Python and Docker, and say what mends them"},
};

static int print_help(void)
{
    print_format("Usage: cellkeep VERB [OPTIONS]\n\n"
                 "Runs code block by block in a live Jupyter kernel, on the host or closed in.\n\n"
                 "Verbs:\n");
    for (size_t i = 0; i < COUNT(verbs); i++)
        print_format("  %-10s%s\n", verbs[i].name, verbs[i].help);
    print_format("\n'cellkeep VERB --help' lists a verb's options; "
                 "'cellkeep --version' gives the version.\n");
    return 0;
}

static int dispatch(int argc, char **argv)
{
    if (argc < 2)
        return report_usage("a verb is missing; 'cellkeep --help' lists them");
    if (text_among(argv[1], "--help -h help"))
        return print_help();
    if (text_equals(argv[1], "--version"))
        return print_format("cellkeep %s\n", cellkeep_version()), 0;
    for (size_t i = 0; i < COUNT(verbs); i++)
        if (text_equals(argv[1], verbs[i].name))
            return verbs[i].run(argc - 1, argv + 1);
    return report_usage("'%s' is not a verb; 'cellkeep --help' lists them", argv[1]);
}

int main(int argc, char **argv)
{
    /* Else the next descriptor opened would take a closed stream's place, and get its output. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            return EXIT_FAILURE;
    signals_survive_broken_pipes();
    return report_exit_code(dispatch(argc, argv));
}
