#include "executors/places/forked/isolation_plan.h"

#include "executors/places/interpreters.h"
#include "stream/isolation_messages.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

static void add_entry(struct buffer *plan, enum plan_entry kind, const char *value)
{
    buffer_printf(plan, "%c%s%c", kind, value, 0);
}

static void add_real_path(struct buffer *plan, enum plan_entry kind, const char *path)
{
    AUTO_FREE char *real = path && *path == '/' ? realpath(path, NULL) : NULL;
    if (real && !text_equals(real, "/"))
        add_entry(plan, kind, real);
}

static void keep_python(struct buffer *plan, const char *python)
{
    AUTO_FREE char *real = python ? realpath(python, NULL) : NULL;
    AUTO_FREE char *prefix = real ? python_prefix(python) : NULL;
    AUTO_FREE char *base = real ? python_prefix(real) : NULL;
    add_real_path(plan, PLAN_KEEP, prefix);
    add_real_path(plan, PLAN_KEEP, base);
}

/* The host's temporary folders have the files and sockets of all sessions, and are not copied. The
 * session's Python may be there too. */
static void add_hosts_folders(struct buffer *plan, const struct place *place,
                              const struct place *source)
{
    enum plan_entry kind =
        source && source->link.host_supervisor->enclosed ? PLAN_COPY : PLAN_EMPTY;
    AUTO_FREE char *above = path_folder(place_private_folder(place));
    add_real_path(plan, kind, "/tmp");
    add_real_path(plan, kind, "/var/tmp");
    add_real_path(plan, kind, above);
    add_real_path(plan, kind, json_text_or(place->env, "TMPDIR", NULL));
    if (!place->link.traits.is_offline) {
        add_entry(plan, PLAN_KEEPS_HOST, "");
    } else {
        add_real_path(plan, PLAN_EMPTY, "/run");
        add_real_path(plan, PLAN_EMPTY, path_from_env("XDG_RUNTIME_DIR"));
        add_entry(plan, PLAN_KEEP, "/run/current-system");
    }
    json_auto_t *pythons = source ? NULL : python_candidates(place->link.options, NULL);
    keep_python(plan, source ? source->python : json_string_value(json_array_get(pythons, 0)));
    AUTO_FREE char *folders = strdup(json_text_or(place->env, "PYTHONPATH", ""));
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));)
        add_real_path(plan, PLAN_KEEP, folder);
}

/* Forks of forks have many files in common, so a family keeps its frozen ones in one place. */
static void add_source(struct buffer *plan, const struct host_supervisor *source)
{
    if (source->enclosed)
        buffer_printf(plan, "%c%d%c", PLAN_SOURCE, (int)source->enclosed, 0);
    while (source->parent)
        source = source->parent;
    buffer_printf(plan, "%c%s/" FROZEN_FOLDER "%c", PLAN_STORE, source->folder, 0);
}

bool isolation_plan_write(int file, const struct place *place, const struct place *source)
{
    AUTO_BUFFER plan = BUFFER(GIB);
    if (source)
        add_source(&plan, source->link.host_supervisor);
    else
        add_entry(&plan, PLAN_READY_FILES, place_folder_for_caller(place, WORK_FOLDER));
    add_entry(&plan, PLAN_OWN_FOLDER, place_private_folder(place));
    add_entry(&plan, PLAN_WORK_FOLDER, place_folder(place, WORK_FOLDER));
    /* The temporary folder may be named by way of a link. */
    const char *run_dir = place_folder(place, RUN_FOLDER);
    AUTO_FREE char *real = place->link.traits.is_bare_host ? realpath(run_dir, NULL) : NULL;
    add_entry(&plan, PLAN_RUN_FOLDER, real ? real : run_dir);
    if (place->link.traits.is_bare_host)
        add_hosts_folders(&plan, place, source);
    else
        add_entry(&plan, PLAN_COPY_WRITABLE, "");
    const char *name;
    json_t *value;
    json_object_foreach(place->env, name, value)
        buffer_printf(&plan, "%c%s=%s%c", PLAN_VARIABLE, name, json_string_value(value), 0);
    return !plan.failed && file_write_all(file, plan.data, plan.size);
}
