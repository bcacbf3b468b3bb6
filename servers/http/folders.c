#include "servers/http/folders.h"

#include "servers/http/exposure.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <sys/stat.h>

/* No owner's name has a '+'. */
#define CHATS_SUFFIX "+chats"

static const cellkeep_option divided[] = {CELLKEEP_OPTION_WORK_DIR, CELLKEEP_OPTION_OUTPUT_DIR,
                                          CELLKEEP_OPTION_UNDO_DIR, CELLKEEP_OPTION_BIND_DIR};

static bool is_on_this_machine(cellkeep_option option)
{
    return option != CELLKEEP_OPTION_BIND_DIR;
}

static bool needs_other_user(const cellkeep_options *options, cellkeep_option option)
{
    return option == CELLKEEP_OPTION_WORK_DIR &&
           cellkeep_options_is_set(options, CELLKEEP_OPTION_USER);
}

/* A link, another user's folder, and one opened for a container's user are the operator's doing,
 * and stay. If the folder cannot be made, each session there says so. */
static void make_private(const char *folder, bool may_be_shared)
{
    struct stat status;
    if (!folder_make(folder, 0700) || lstat(folder, &status) < 0)
        return;
    bool is_shared = may_be_shared && status.st_mode & (S_IWGRP | S_IWOTH);
    if (S_ISDIR(status.st_mode) && status.st_uid == geteuid() && !is_shared)
        chmod(folder, 0700);
}

static cellkeep_status divide(const struct http_settings *settings, cellkeep_options *options,
                              cellkeep_option option, const char *owner, cellkeep_error **error)
{
    const char *given = cellkeep_options_text(options, option);
    AUTO_FREE char *whole = path_absolute(given);
    AUTO_FREE char *own = text_format("%s/%s", given, owner);
    AUTO_FREE char *of_chats = text_format("%s/%s" CHATS_SUFFIX, given, owner);
    if (!whole || !own || !of_chats)
        return fail_memory(error);
    TRY(exposure_check_folder(settings, own, error));
    TRY(exposure_check_folder(settings, of_chats, error));
    if (is_on_this_machine(option) && folder_make(whole, 0777))
        make_private(own, needs_other_user(options, option));
    /* A sandbox sees much of this machine, such as /opt. */
    if (cellkeep_options_flag(options, CELLKEEP_OPTION_SANDBOX))
        TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_HIDE, whole, error));
    return cellkeep_options_set_text(options, option, own, error);
}

cellkeep_status folders_fit_to_owner(const struct http_settings *settings,
                                     cellkeep_options *options, const char *owner,
                                     cellkeep_error **error)
{
    for (size_t i = 0; i < COUNT(divided); i++)
        if (cellkeep_options_is_set(options, divided[i]))
            TRY(divide(settings, options, divided[i], owner, error));
    TRY(cellkeep_options_set_flag(options, CELLKEEP_OPTION_TEMPORARY_WORK_DIR, true, error));
    return cellkeep_options_set_flag(options, CELLKEEP_OPTION_TEMPORARY_OUTPUT_DIR, true, error);
}

json_t *folders_list_lasting(const cellkeep_options *options, const char *owner)
{
    const char *work = cellkeep_options_text(options, CELLKEEP_OPTION_WORK_DIR);
    const char *output = cellkeep_options_text(options, CELLKEEP_OPTION_OUTPUT_DIR);
    const char *const given[] = {work, text_equals(work, output) ? NULL : output};
    json_t *folders = json_array();
    for (size_t i = 0; i < COUNT(given); i++) {
        if (!given[i])
            continue;
        json_add_raw(folders, "%s/%s", given[i], owner);
        json_add_raw(folders, "%s/%s" CHATS_SUFFIX, given[i], owner);
    }
    return folders;
}

bool folders_are_given(const cellkeep_options *options)
{
    for (size_t i = 0; i < COUNT(divided); i++)
        if (cellkeep_options_is_set(options, divided[i]))
            return true;
    return false;
}

cellkeep_status folders_fit_to_chat(cellkeep_options *options, const char *key,
                                    cellkeep_error **error)
{
    for (size_t i = 0; i < COUNT(divided); i++) {
        const char *of_owner = cellkeep_options_text(options, divided[i]);
        if (!of_owner)
            continue;
        AUTO_FREE char *own = text_format("%s" CHATS_SUFFIX "/%s", of_owner, key);
        if (!own)
            return fail_memory(error);
        if (is_on_this_machine(divided[i]) && !folder_make(own, 0700))
            return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot make the folder %s", own);
        /* A container's other user needs it. The private folder above keeps out everyone else. */
        if (needs_other_user(options, divided[i]))
            folder_share(own);
        TRY(cellkeep_options_set_text(options, divided[i], own, error));
    }
    return CELLKEEP_OK;
}
