/* From options to the engine's description of a container. */
#pragma once

#include "executors/places/container/common/defaults.h"
#include "executors/places/container/docker/engine.h"
#include "filetree/rules/file_rules.h"
#include "kernel_client/connection.h"

struct settings {
    const cellkeep_options *options;
    const char *image;
    const char *work_dir;
    const char *run_dir;
    /* Both folders are mounted. Otherwise they go with the container. */
    bool shares_folders;
    /* The ports to publish, or NULL. */
    const struct connection *published;
    /* The variables for the code; settings_make adds what the container needs. */
    json_t *env;
    /* A copy of the place's; settings_make adds those that the files call for. */
    struct file_rules rules;

    /* Set by settings_make. The uid is -1 for a user known only by name. */
    long uid;
    bool foreign_user;
    long long memory_limit;
};

/* Refuses container options that cannot be right, without asking the engine. */
cellkeep_status settings_check_options(const cellkeep_options *options, cellkeep_error **error);
/* Refuses an engine that could not run the supervisor, or that would ignore a limit. */
cellkeep_status settings_check_engine(const struct settings *settings, const struct engine *engine,
                                      cellkeep_error **error);
/* The body for POST /containers/create, without labels. */
json_t *settings_make(struct settings *settings, const struct engine *engine,
                      const json_t *image_config, cellkeep_error **error);
/* The owner and mode for a folder of the code's user. One known only by name cannot be an owner. */
uid_t settings_owner(const struct settings *settings);
mode_t settings_mode(const struct settings *settings, mode_t for_owner);
bool settings_mount_work_dir(const struct settings *settings);
/* Whether a kernel is reached through ports that the engine publishes, if it shares folders. */
bool settings_publish(const cellkeep_options *options);
