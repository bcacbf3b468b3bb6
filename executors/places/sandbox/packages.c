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
#define PIPS_FOLDERS "bin lib lib64 include share etc"
#define PIP_SCRIPT "venv-pip"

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

struct layer {
    struct layout *layout;
    const char *venv;
    /* Where code sees the real one: pip would try to uninstall from below its own prefix. */
    char seen[64];
};

static bool link_entry(const struct layer *layer, const char *path, int depth);

// NOLINTNEXTLINE(misc-no-recursion): bounded by FOLDER_DEPTH
static bool link_entries(const struct layer *layer, const char *folder, int depth)
{
    DIR *listing = opendir(folder);
    bool is_whole = listing || errno == EACCES;
    for (struct dirent *entry; listing && is_whole && (entry = readdir(listing));) {
        AUTO_FREE char *path = text_format("%s/%s", folder, entry->d_name);
        is_whole =
            text_among(entry->d_name, ". ..") || (path && link_entry(layer, path, depth + 1));
    }
    if (listing)
        closedir(listing);
    return is_whole;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by FOLDER_DEPTH
static bool link_entry(const struct layer *layer, const char *path, int depth)
{
    char target[PATH_MAX] = "";
    struct stat status;
    if (lstat(path, &status) < 0)
        return errno == ENOENT;
    if (!S_ISLNK(status.st_mode))
        snprintf(target, sizeof target, "%s%s", layer->seen, path + strlen(layer->venv));
    else if (readlink(path, target, sizeof target - 1) < 0)
        return false;
    if (!S_ISDIR(status.st_mode) || depth > FOLDER_DEPTH ||
        (depth == 1 && !text_among(basename(path), PIPS_FOLDERS))) {
        mounts_set(&layer->layout->mounts, path, MOUNT_LAYER_LINK, target);
        return true;
    }
    if (!text_ends(path, "/site-packages"))
        return link_entries(layer, path, depth);
    AUTO_FREE char *site = layout_add_folder(layer->layout, path);
    return site && add_site(site, target, pip_wheel_line);
}

static void offer_pip(const struct layer *layer, const char *name)
{
    AUTO_FREE char *folder = text_format("%s/bin", layer->venv);
    AUTO_FREE char *path = text_format("%s/bin/%s", layer->venv, name);
    struct stat status;
    if (folder && path && lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
        lstat(path, &status) < 0)
        mounts_set(&layer->layout->mounts, path, MOUNT_LAYER_LINK,
                   SANDBOX_USER_BASE "/" PIP_SCRIPT);
}

static bool add_venv(struct layout *layout, const char *venv, size_t number)
{
    if (mounts_at(&layout->mounts, venv) != MOUNT_READ)
        return true;
    struct layer layer = {layout, venv};
    snprintf(layer.seen, sizeof layer.seen, SANDBOX_OWN_DIR "/venv%zu", number);
    mounts_set(&layout->mounts, layer.seen, MOUNT_READ, venv);
    mounts_set(&layout->mounts, venv, MOUNT_LAYER, NULL);
    offer_pip(&layer, "pip");
    offer_pip(&layer, "pip3");
    return link_entries(&layer, venv, 0);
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
    AUTO_FREE char *base = layout_add_folder(layout, SANDBOX_USER_BASE);
    AUTO_FREE char *pip = base ? text_format("%s/" PIP_SCRIPT, base) : NULL;
    bool is_whole = pip && file_create(AT_FDCWD, pip, 0755, pip_script, strlen(pip_script));
    for (size_t i = 0; is_whole && i < json_array_size(programs->libraries); i++)
        is_whole = add_user_site(base, json_string_value(json_array_get(programs->libraries, i)),
                                 programs->user_sites);
    for (size_t i = 0; is_whole && i < json_array_size(programs->venvs); i++)
        is_whole = add_venv(layout, json_string_value(json_array_get(programs->venvs, i)), i);
    return is_whole;
}
