#include "servers/e2b/languages.h"

#include "servers/e2b/wire.h"
#include "support/embedded.h"
#include "support/text.h"

#include <strings.h>

/* These two do what in_kernel.py's settle does. */

#define R_SETTLE                                                                                   \
    "invisible((function(folder, names, values, passing_names, passing_values) {\n"                \
    "  set <- function(names, values) for (i in seq_along(names))\n"                               \
    "    if (is.na(values[i])) Sys.unsetenv(names[i])\n"                                           \
    "    else do.call(Sys.setenv, structure(list(values[[i]]), names = names[i]))\n"               \
    "  last <- getOption('cellkeep.displaced')\n"                                                  \
    "  if (is.null(last)) {\n"                                                                     \
    "    dir.create(folder, showWarnings = FALSE, recursive = TRUE)\n"                             \
    "    setwd(folder)\n"                                                                          \
    "    set(names, values)\n"                                                                     \
    "  }\n"                                                                                        \
    "  set(last$names, last$values)\n"                                                             \
    "  values <- if (length(passing_names)) Sys.getenv(passing_names, unset = NA)\n"               \
    "  options(cellkeep.displaced = list(names = passing_names, values = values))\n"               \
    "  set(passing_names, passing_values)\n"                                                       \
    "})("

#define JAVASCRIPT_SETTLE                                                                          \
    "void ((folder, names, values, passingNames, passingValues) => {\n"                            \
    "  const all = globalThis, env = process.env, key = Symbol.for('cellkeep.displaced');\n"       \
    "  const set = (names, values) => names.forEach((name, i) =>\n"                                \
    "    values[i] === undefined ? delete env[name] : env[name] = values[i]);\n"                   \
    "  if (all[key]) set(all[key][0], all[key][1]);\n"                                             \
    "  else {\n"                                                                                   \
    "    (all.Deno || require('fs')).mkdirSync(folder, {recursive: true});\n"                      \
    "    process.chdir(folder);\n"                                                                 \
    "    set(names, values);\n"                                                                    \
    "  }\n"                                                                                        \
    "  all[key] = [passingNames, passingNames.map(name => env[name])];\n"                          \
    "  set(passingNames, passingValues);\n"                                                        \
    "})("

static const struct language languages[] = {
    {"python", "py python3", {NULL}, "__import__('_cellkeep_e2b').settle(", ")", "[", "]"},
    {"bash", "sh shell", {""}},
    {"r", "", {"ir"}, R_SETTLE, "))", "c(", ")"},
    {"javascript", "js", {"javascript", "deno"}, JAVASCRIPT_SETTLE, ")", "[", "]"},
    {"typescript", "ts deno", {"deno"}, JAVASCRIPT_SETTLE, ")", "[", "]"},
};

const struct language *const python_language = &languages[0], *const bash_language = &languages[1];

const struct language *language_find(const char *name)
{
    if (!name || !*name)
        return python_language;
    for (size_t i = 0; i < COUNT(languages); i++)
        if (strcasecmp(name, languages[i].name) == 0 || text_among(name, languages[i].aliases))
            return &languages[i];
    return NULL;
}

cellkeep_status languages_allow_kernels(cellkeep_options *options, cellkeep_error **error)
{
    for (size_t i = 0; i < COUNT(languages); i++)
        for (const char *const *kernel = languages[i].kernels; *kernel && **kernel; kernel++)
            TRY(cellkeep_options_set_text(options, CELLKEEP_OPTION_ALLOW_KERNEL, *kernel, error));
    return CELLKEEP_OK;
}

/* JSON's strings are literals in each of the kernels' languages. */
static void add_literal(struct buffer *out, const char *text)
{
    json_auto_t *string = json_string(text);
    json_write(out, string, JSON_ENCODE_ANY);
}

static void add_list(struct buffer *out, const struct language *language, json_t *variables,
                     bool of_names)
{
    buffer_printf(out, ", %s", language->list_start);
    const char *name, *comma = "";
    json_t *value;
    json_object_foreach(variables, name, value) {
        buffer_add(out, comma);
        add_literal(out, of_names ? name : json_string_value(value));
        comma = ", ";
    }
    buffer_add(out, language->list_end);
}

void language_write_settling(struct buffer *out, const struct language *language,
                             struct surroundings surroundings)
{
    buffer_add(out, language->settle_before);
    add_literal(out, surroundings.folder);
    add_list(out, language, surroundings.lasting, true);
    add_list(out, language, surroundings.lasting, false);
    add_list(out, language, surroundings.passing, true);
    add_list(out, language, surroundings.passing, false);
    buffer_add(out, language->settle_after);
}

void language_write_bash(struct buffer *out, const char *state_name,
                         struct surroundings surroundings, const char *code)
{
    buffer_add(out, "__cellkeep_given=(");
    wire_add_word(out, state_name);
    wire_add_word(out, surroundings.folder);
    wire_add_word(out, code);
    buffer_add(out, ")\n__cellkeep_lasting=(");
    wire_add_assignments(out, surroundings.lasting);
    buffer_add(out, ")\n__cellkeep_passing=(");
    wire_add_assignments(out, surroundings.passing);
    buffer_printf(out, ")\n%s", embedded_find("e2b/context.bash")->data);
}
