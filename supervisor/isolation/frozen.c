#include "supervisor/isolation/frozen.h"

#include "support/files.h"
#include "support/remove.h"
#include "support/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#define VERSIONS "versions"
#define DRAFT "draft"
/* A file in each generation, to which each fork's folder has a link. So the count of its links
 * tells who needs it, however a fork has ended. */
#define PIN "pin"
/* Of a file in VERSIONS, there. */
#define OWN_NAMES 2

static int open_folder(int at, const char *name)
{
    mkdirat(at, name, 0700);
    return require(openat(at, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), ISOLATION_FILES, name);
}

static nlink_t count_links(int folder, const char *path)
{
    struct stat status;
    return fstatat(folder, path, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_nlink : 0;
}

static void remove_unused(const char *store_path, int store)
{
    DIR *listing = fdopendir(open_folder(store, "."));
    for (struct dirent *each; listing && (each = readdir(listing));)
        if (*each->d_name != '.' && !text_equals(each->d_name, VERSIONS) &&
            count_links(store, make_text("%s/" PIN, each->d_name)) <= 1)
            remove_tree(make_text("%s/%s", store_path, each->d_name));
    if (listing)
        closedir(listing);
    listing = fdopendir(open_folder(store, VERSIONS));
    for (struct dirent *each; listing && (each = readdir(listing));)
        if (count_links(dirfd(listing), each->d_name) <= OWN_NAMES)
            unlinkat(dirfd(listing), each->d_name, 0);
    if (listing)
        closedir(listing);
}

static char *name_generation(const struct copying *copying)
{
    return make_text("%016" PRIx64 "-%" PRIx64, copying->fingerprint, copying->entries);
}

static bool pin(int store, const char *generation, int own_folder)
{
    return linkat(store, make_text("%s/" PIN, generation), own_folder, PIN, 0) == 0;
}

/* It is named by what was copied, since files may have changed since they were measured. */
static char *make_generation(struct copying copying, int store, frozen_filler fill)
{
    const char *draft_path = make_text("%s/" DRAFT, copying.plan->store);
    remove_tree(draft_path);
    AUTO_CLOSE int draft = open_folder(store, DRAFT);
    fill(&copying, draft);
    char *name = name_generation(&copying);
    if (!file_create(draft, PIN, 0600, "", 0))
        give_up(ISOLATION_FILES, draft_path);
    if (renameat(store, DRAFT, store, name) < 0)
        remove_tree(draft_path);
    return name;
}

int frozen_open(const struct plan *plan, int own_folder, frozen_filler fill)
{
    AUTO_CLOSE int store = open_folder(AT_FDCWD, plan->store);
    require(flock(store, LOCK_EX), ISOLATION_FILES, plan->store);
    AUTO_CLOSE int versions = open_folder(store, VERSIONS);
    struct copying unused = {plan, versions}, measured = unused;
    fill(&measured, -1);
    char *name = name_generation(&measured);
    if (!pin(store, name, own_folder)) {
        name = make_generation(unused, store, fill);
        if (!pin(store, name, own_folder))
            give_up(ISOLATION_FILES, plan->store);
        remove_unused(plan->store, store);
    }
    return open_folder(store, name);
}
