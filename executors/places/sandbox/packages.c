#include "executors/places/sandbox/packages.h"

#include "support/files.h"
#include "support/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

/* Deep enough for lib/python3.12/site-packages, and for a wheel to add to share/man/man1. */
#define FOLDER_DEPTH 3

/* For an environment that has no pip, as uv makes them: pip runs from the wheel that Python has. */
static const char pip_script[] = "#!/bin/sh\nexec \"${0%/*}/python\" -m pip \"$@\"\n";
static const char pip_wheel_line[] =
    "import os, sys; 'pip' in getattr(sys, 'orig_argv', ()) and sys.path.extend([wheel "
    "for folder in (os.path.dirname(os.__file__) + '/ensurepip/_bundled', "
    "'/usr/share/python-wheels') for wheel in __import__('glob').glob(folder + '/pip-*.whl')])\n";

/* Unlike a bare path, this has the .pth files there read too. No byte of the path is code. */
static bool add_site(const char *site, const char *real_site, const char *more)
{
    AUTO_FREE char *file = text_format("%s/cellkeep-sandbox.pth", site);
    AUTO_BUFFER line = BUFFER(64 * KIB);
    buffer_add(&line, "import os, site; site.addsitedir(os.fsdecode(b'");
    for (const char *byte = real_site; *byte; byte++)
        buffer_printf(&line, "\\x%02x", (unsigned char)*byte);
    buffer_printf(&line, "'))\n%s", more);
    return file && !line.failed &&
           (file_create(AT_FDCWD, file, 0644, line.data, line.size) || errno == EEXIST);
}

struct twin {
    /* The caller's file, where code sees that, and its stand-in. */
    const char *real;
    const char *seen;
    const char *copy;
};

static bool link_entry(struct twin entry, int depth);

// NOLINTNEXTLINE(misc-no-recursion): bounded by FOLDER_DEPTH
static bool link_entries(struct twin folder, int depth)
{
    DIR *listing = opendir(folder.real);
    bool is_whole = listing || errno == EACCES;
    for (struct dirent *entry; listing && is_whole && (entry = readdir(listing));) {
        if (text_among(entry->d_name, ". .."))
            continue;
        AUTO_FREE char *real = text_format("%s/%s", folder.real, entry->d_name);
        AUTO_FREE char *seen = text_format("%s/%s", folder.seen, entry->d_name);
        AUTO_FREE char *copy = text_format("%s/%s", folder.copy, entry->d_name);
        is_whole = real && seen && copy && link_entry((struct twin){real, seen, copy}, depth + 1);
    }
    if (listing)
        closedir(listing);
    return is_whole;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by FOLDER_DEPTH
static bool link_entry(struct twin entry, int depth)
{
    char target[PATH_MAX] = "";
    struct stat status;
    if (readlink(entry.real, target, sizeof target - 1) > 0)
        return symlink(target, entry.copy) == 0;
    if (depth > FOLDER_DEPTH || stat(entry.real, &status) < 0 || !S_ISDIR(status.st_mode))
        return symlink(entry.seen, entry.copy) == 0;
    if (mkdir(entry.copy, 0755) < 0)
        return false;
    return text_ends(entry.real, "/site-packages")
               ? add_site(entry.copy, entry.seen, pip_wheel_line)
               : link_entries(entry, depth);
}

static void offer_pip(const char *layer, const char *path)
{
    const char *name;
    /* If bin is a link, it leads to the caller's own files. */
    AUTO_CLOSE int folder = folder_open_parent_in(layer, path, false, &name);
    if (folder >= 0)
        file_create(folder, name, 0755, pip_script, strlen(pip_script));
}

/* The real one is seen elsewhere, since pip would try to uninstall from below its own prefix. */
static bool add_venv(struct layout *layout, const char *venv, size_t number)
{
    if (mounts_at(&layout->mounts, venv) != MOUNT_READ)
        return true;
    AUTO_FREE char *seen = text_format(SANDBOX_OWN_DIR "/venv%zu", number);
    AUTO_FREE char *layer = layout_add_folder(layout, venv, MOUNT_LAYER);
    if (!seen || !layer || !link_entries((struct twin){venv, seen, layer}, 0))
        return false;
    mounts_set(&layout->mounts, seen, MOUNT_READ, venv);
    offer_pip(layer, "bin/pip");
    offer_pip(layer, "bin/pip3");
    return true;
}

/* Python leaves a user site off its path if the folder is not there at its start. */
static bool add_user_site(const char *base, const char *library, const json_t *callers_sites)
{
    AUTO_FREE char *site = text_format("%s/lib/%s/site-packages", base, basename(library));
    if (!site || !folder_make(site, 0755))
        return false;
    for (size_t i = 0; i < json_array_size(callers_sites); i++) {
        const char *callers = json_string_value(json_array_get(callers_sites, i));
        if (text_ends(callers, site + strlen(base)))
            return add_site(site, callers, "");
    }
    return true;
}

bool packages_add_layers(struct layout *layout, const struct programs *programs)
{
    AUTO_FREE char *base = layout_add_folder(layout, SANDBOX_USER_BASE, MOUNT_PRIVATE);
    bool is_whole = base;
    for (size_t i = 0; is_whole && i < json_array_size(programs->libraries); i++)
        is_whole = add_user_site(base, json_string_value(json_array_get(programs->libraries, i)),
                                 programs->user_sites);
    for (size_t i = 0; is_whole && i < json_array_size(programs->venvs); i++)
        is_whole = add_venv(layout, json_string_value(json_array_get(programs->venvs, i)), i);
    return is_whole;
}
