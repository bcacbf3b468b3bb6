#include "sessions/work_dir.h"

#include "sessions/listings.h"
#include "support/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#define MAX_NAMED 8

bool work_dir_is_temporary(const cellkeep_options *options)
{
    return cellkeep_options_place_is(options, CELLKEEP_PLACE_TEMPORARY) &&
           !cellkeep_options_flag(options, CELLKEEP_OPTION_KEEP_CONTAINER);
}

static bool is_folder(int parent, const char *name)
{
    struct stat status;
    return fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode);
}

void work_dir_tell_discarded(struct buffer *out, int folder)
{
    struct dirent **entries;
    int total = scandirat(folder, ".", &entries, NULL, alphasort);
    if (total < 0)
        return;
    size_t count = 0;
    for (int i = 0; i < total; free(entries[i++])) {
        const char *name = entries[i]->d_name;
        bool is_of_no_worth =
            (*name == '.' || text_equals(name, "__pycache__")) && is_folder(folder, name);
        if (is_of_no_worth || ++count > MAX_NAMED)
            continue;
        buffer_add(out, count == 1 ? "discarding the temporary work directory, with " : ", ");
        listing_add_name(out, name);
        buffer_add(out, is_folder(folder, name) ? "/" : "");
    }
    free(entries);
    if (count > MAX_NAMED)
        buffer_printf(out, " and %zu more", count - MAX_NAMED);
    if (count)
        buffer_add(out, "; " KEEPS_FILES);
}
