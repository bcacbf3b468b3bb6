#include "executors/places/sandbox/programs.h"

#include "executors/places/interpreters.h"
#include "kernel_client/kernelspec.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <glob.h>
#include <strings.h>
#include <sys/stat.h>

#define AUTO_GLOB CLEANUP(globfree) glob_t

struct search {
    struct programs *found;
    const json_t *env;
    const char *home;
    const char *work_dir;
};

static void find(glob_t *matches, const char *folder, const char *pattern)
{
    AUTO_BUFFER whole = BUFFER(64 * KIB);
    for (const char *letter = folder; *letter; letter++)
        buffer_printf(&whole, "%s%c", strchr("\\*?[", *letter) ? "\\" : "", *letter);
    buffer_printf(&whole, "/%s", pattern);
    *matches = (glob_t){0};
    if (!whole.failed)
        glob(whole.data, GLOB_BRACE, NULL, matches);
}

static bool has(const char *folder, const char *pattern)
{
    AUTO_GLOB matches;
    find(&matches, folder, pattern);
    return matches.gl_pathc;
}

static bool read_text(const char *path, struct buffer *text)
{
    struct stat status;
    return path && stat(path, &status) == 0 && S_ISREG(status.st_mode) && file_read(path, text);
}

static bool holds(const char *folder, const char *path)
{
    return text_equals(folder, "/") || text_equals(folder, path) ||
           (path && text_starts(path, folder) && path[strlen(folder)] == '/');
}

/* False if it is there already, or would bring the whole home with it. */
static bool add(const struct search *search, json_t *list, const char *path)
{
    AUTO_FREE char *real = path && *path == '/' ? realpath(path, NULL) : NULL;
    if (!real || holds(real, search->home))
        return false;
    for (size_t i = 0; i < json_array_size(list); i++)
        if (text_equals(json_string_value(json_array_get(list, i)), path))
            return false;
    return json_add_raw(list, "%s", path);
}

static void add_matches(const struct search *search, json_t *list, const char *folder,
                        const char *pattern)
{
    AUTO_GLOB matches;
    find(&matches, folder, pattern);
    for (size_t i = 0; i < matches.gl_pathc; i++)
        add(search, list, matches.gl_pathv[i]);
}

/* An editable package is a line that is a path, or a quoted path in the code that loads it. */
static void add_editable(const struct search *search, const char *site)
{
    AUTO_GLOB files;
    find(&files, site, "{*.pth,*editable*.py}");
    for (size_t i = 0; i < files.gl_pathc; i++) {
        AUTO_BUFFER text = BUFFER(MIB);
        char *rest = read_text(files.gl_pathv[i], &text) ? text.data : NULL;
        if (rest && text_starts(rest, BYTE_ORDER_MARK))
            rest += strlen(BYTE_ORDER_MARK);
        for (char *piece; (piece = strsep(&rest, "\r\n'\""));) {
            /* Setuptools names a lone module without its suffix. */
            AUTO_FREE char *module = *piece == '/' ? text_format("%s.py", piece) : NULL;
            add(search, search->found->others, piece);
            add(search, search->found->projects, piece);
            add(search, search->found->others, module);
        }
    }
}

static void add_user_site(const struct search *search, const char *library)
{
    AUTO_FREE char *usual = search->home ? text_format("%s/.local", search->home) : NULL;
    const char *base = json_text_or(search->env, "PYTHONUSERBASE", usual);
    AUTO_FREE char *site =
        base ? text_format("%s/lib/%s/site-packages", base, basename(library)) : NULL;
    if (json_object_get(search->env, "PYTHONNOUSERSITE") ||
        !add(search, search->found->user_sites, site))
        return;
    add(search, search->found->environments, site);
    add_editable(search, site);
}

/* Its own packages, and the user's for it. */
static void add_packages(const struct search *search, const char *prefix)
{
    AUTO_GLOB sites, landmarks;
    find(&sites, prefix, "{lib,lib64,local/lib}/*/{site,dist}-packages");
    for (size_t i = 0; i < sites.gl_pathc; i++)
        add_editable(search, sites.gl_pathv[i]);
    find(&landmarks, prefix, "{lib,lib64}/{python,pypy}3*/os.py");
    for (size_t i = 0; i < landmarks.gl_pathc; i++) {
        *strrchr(landmarks.gl_pathv[i], '/') = '\0';
        if (add(search, search->found->libraries, landmarks.gl_pathv[i]))
            add_user_site(search, landmarks.gl_pathv[i]);
    }
}

/* True if the folder is the environment's alone. A prefix such as ~/.local has much else. */
static bool add_prefix(const struct search *search, const char *prefix)
{
    json_t *environments = search->found->environments;
    if (has(prefix, "{pyvenv.cfg,conda-meta}") && !holds(prefix, search->work_dir) &&
        !holds(prefix, search->home))
        return add(search, environments, prefix);
    if (has(prefix, "{pyvenv.cfg,conda-meta,lib*/{python,pypy}3*/os.py,lib*/R/bin}"))
        add_matches(search, environments, prefix, "{bin,lib,lib64,include,ssl,pyvenv.cfg}");
    return false;
}

/* The installation that a virtual environment was made from. */
static void add_base(const struct search *search, const char *venv)
{
    AUTO_FREE char *path = text_format("%s/pyvenv.cfg", venv);
    AUTO_BUFFER text = BUFFER(MIB);
    char *rest = read_text(path, &text) ? text.data : NULL;
    AUTO_FREE char *base = NULL;
    bool has_base_packages = false;
    for (char *value; (value = strsep(&rest, "\r\n"));) {
        const char *key = strsep(&value, " =");
        value = value ? value + strspn(value, " =") : "";
        if (text_equals(key, "home") && !base)
            base = text_format("%s/..", value);
        has_base_packages |=
            text_equals(key, "include-system-site-packages") && strcasecmp(value, "true") == 0;
    }
    if (base)
        add_prefix(search, base);
    if (base && has_base_packages)
        add_packages(search, base);
}

/* A version manager's shim runs one of the installations beside it, as its settings say. */
static void add_version_manager(const struct search *search, const char *root)
{
    add(search, search->found->environments, root);
    if (search->home)
        add_matches(search, search->found->others, search->home,
                    "{.tool-versions,.python-version,.config/mise/config.toml}");
    AUTO_GLOB versions;
    find(&versions, root, "{versions,installs/python}/*");
    for (size_t i = 0; i < versions.gl_pathc; i++)
        add_packages(search, versions.gl_pathv[i]);
}

static void add_program(const struct search *search, const char *program)
{
    if (!add(search, search->found->others, program))
        return;
    AUTO_FREE char *named = python_prefix(program), *own = python_sys_prefix(program);
    AUTO_FREE char *prefix = own ? realpath(own, NULL) : NULL;
    if (named && text_starts(program + strlen(named), "/shims/"))
        add_version_manager(search, named);
    if (!prefix)
        return;
    if (add_prefix(search, prefix) && python_is_venv(prefix))
        add(search, search->found->venvs, prefix);
    add_base(search, prefix);
    add_packages(search, prefix);
}

static void add_kernel(const struct search *search, json_t *specs, const char *name,
                       const char *python)
{
    const char *other, *folder = NULL;
    json_t *value;
    json_object_foreach(specs, other, value)
        if (strcasecmp(other, name) == 0)
            folder = json_string_value(value);
    json_auto_t *spec = folder ? kernelspec_read(folder, NULL) : NULL;
    const char *program = json_string_value(json_array_get(json_object_get(spec, "argv"), 0));
    if (!program)
        return;
    add(search, search->found->environments, folder);
    AUTO_FREE char *path = *program == '/' ? strdup(program) : python_for_name(program, python);
    AUTO_FREE char *beside = kernelspec_python_beside(spec);
    add_program(search, path);
    add_program(search, beside);
    if (search->home && strcasecmp(json_text_or(spec, "language", ""), "r") == 0)
        add_matches(search, search->found->environments, search->home, "R/*-library");
}

static void add_kernels(const struct search *search, const cellkeep_options *options,
                        const char *python)
{
    const char *kernel = cellkeep_options_text(options, CELLKEEP_OPTION_KERNEL), *name;
    if (!kernel && !cellkeep_options_is_set(options, CELLKEEP_OPTION_ALLOW_KERNEL))
        return;
    AUTO_FREE char *prefix = python_sys_prefix(python);
    json_auto_t *folders = kernelspec_folders(prefix), *all = kernelspec_scan(folders);
    if (kernel) {
        json_auto_t *own_folders = kernelspec_own_folders(), *own = kernelspec_scan(own_folders);
        add_kernel(search, own, kernel, python);
        add_kernel(search, all, kernel, python);
    }
    for (size_t i = 0; (name = cellkeep_options_item(options, CELLKEEP_OPTION_ALLOW_KERNEL, i));
         i++)
        add_kernel(search, all, name, python);
}

static void add_search_paths(const struct search *search)
{
    static const char *const variables[] = {
        "PYTHONPATH",  "PYTHONHOME",  "LD_LIBRARY_PATH", "R_HOME",    "R_LIBS",
        "R_LIBS_USER", "R_LIBS_SITE", "JAVA_HOME",       "CUDA_HOME",
    };
    for (size_t i = 0; i < COUNT(variables); i++) {
        AUTO_FREE char *paths = strdup(json_text_or(search->env, variables[i], ""));
        for (char *rest = paths, *path; (path = strsep(&rest, ":"));) {
            add(search, search->found->others, path);
            if (text_equals(variables[i], "PYTHONPATH"))
                add(search, search->found->projects, path);
        }
    }
}

cellkeep_status programs_find(struct programs *programs, const cellkeep_options *options,
                              const json_t *env, const char *work_dir, cellkeep_error **error)
{
    json_auto_t *pythons = python_candidates(options, error);
    if (!pythons)
        return CELLKEEP_UNAVAILABLE;
    *programs = (struct programs){json_array(), json_array(), json_array(),
                                  json_array(), json_array(), json_array()};
    AUTO_FREE char *given_home = path_under_home(NULL, ".", "");
    AUTO_FREE char *home = given_home ? realpath(given_home, NULL) : NULL;
    const struct search search = {programs, env, home, work_dir};
    for (size_t i = 0; i < json_array_size(pythons); i++)
        add_program(&search, json_string_value(json_array_get(pythons, i)));
    add_search_paths(&search);
    add_kernels(&search, options, json_string_value(json_array_get(pythons, 0)));
    return CELLKEEP_OK;
}

void programs_free(struct programs *programs)
{
    json_decref(programs->environments);
    json_decref(programs->venvs);
    json_decref(programs->libraries);
    json_decref(programs->user_sites);
    json_decref(programs->others);
    json_decref(programs->projects);
}
