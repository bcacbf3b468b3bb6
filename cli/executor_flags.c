#include "cli/executor_flags.h"

/* clang-format off */
const struct flag_group executor_flag_groups[] = {
    /* Generated from options.toml by tools/generate-options. */
    {"What runs, and where", (const struct flag[]){
        {"executor", "kernel|command", "a live kernel, or one process for each block (kernel)"},
        {"kernel", "NAME", "a Jupyter kernelspec (the bundled Python kernel)"},
        {"python", "PATH", "an interpreter, or the folder of an environment"},
        {"connection-file", "FILE", "attach to a running kernel, without owning it"},
        {"transport", "ipc|tcp", "how the kernel is reached (ipc)"},
        {"work-dir", "DIR", "where code runs (host: here; docker: a temporary folder)"},
        {"temporary-work-dir", NULL, "without --work-dir, run in a temporary folder"},
        {"env", "NAME[=VALUE]", "set a variable, or pass on yours; repeatable"},
        {"inherit-env", NULL, "pass on your whole environment"},
        {"init", "COMMAND", "a shell command to run once, before any block"},
        {"preload", "CODE", "code to run in each fresh kernel"},
        {"allow-input", NULL, "let input() ask for a line"},
        {"keep-code", NULL, "leave the command executor's code files"},
        {0},
    }},
    {"Time and state", (const struct flag[]){
        {"timeout", "SECONDS", "for one block; 0 is none (60)"},
        {"grace", "SECONDS", "from the interrupt to the kill (2)"},
        {"start-timeout", "SECONDS", "for a start or restart; 0 is none (60)"},
        {"link-timeout", "SECONDS", "silence after which a remote place is given up, and removes itself (120)"},
        {"checkpoints", "on|off", "take a checkpoint after each block (on)"},
        {"checkpoint-memory", "BYTES", "take none of a larger session (what is free)"},
        {"atomic", NULL, "undo a block that does not end ok"},
        {"strict-atomic", NULL, "the same, and refuse a block that could not be undone"},
        {0},
    }},
    {"Output", (const struct flag[]){
        {"output-dir", "DIR", "where displays are saved (under your cache)"},
        {"max-output", "BYTES", "cap on a block's text; 0 is none (32k)"},
        {"max-structured", "BYTES", "cap on a block's nbformat outputs; 0 is none (32m)"},
        {"traceback", "short|full", "how much of a traceback is kept (short)"},
        {0},
    }},
    {"Docker", (const struct flag[]){
        {"docker", NULL, "run in a container; the flags below need it"},
        {"image", "NAME", "the container's image"},
        {"container-name", "NAME", "the container's name"},
        {"bind-dir", "DIR", "the work directory as the engine sees it"},
        {"volume", "SOURCE:TARGET[:ro]", "mount a folder or a volume; repeatable"},
        {"add-host", "NAME:ADDRESS", "add a line to /etc/hosts; repeatable"},
        {"gpus", "all|COUNT|device=ID", "the GPUs to pass in"},
        {"network", "none|bridge|NAME", "the container's network (none)"},
        {"memory", "BYTES", "such as 512m; 0 is no limit (half the engine's)"},
        {"cpus", "NUMBER", "processor time, in cores (no limit)"},
        {"pids-limit", "NUMBER", "processes and threads; 0 is no limit (1024)"},
        {"user", "USER[:GROUP]", "who runs the code; '' is the image's user (you)"},
        {"cap-add", "NAME", "a capability to give back, or 'default'; repeatable"},
        {"new-privileges", NULL, "let setuid programs such as sudo work"},
        {"docker-init", "on|off", "run the engine's init as process 1 (on)"},
        {"read-only", NULL, "make the root file system read-only"},
        {"runtime", "NAME", "a container runtime, such as runsc"},
        {"keep-container", NULL, "stop the container but do not remove it"},
        {0},
    }},
    /* End of what is generated. */
    {0},
};
/* clang-format on */
