#include "executors/model/provenance.h"

#include "filetree/entry.h"
#include "filetree/rules/file_rules.h"
#include "support/json.h"
#include "support/text.h"

#define MAX_INPUTS 200
#define MAX_PACKAGES 1000
#define MAX_WORD 100
#define CHECKSUM_SIZE 64

static json_t *check_input(const json_t *input, const char *work_dir)
{
    const char *path = json_text_or(input, "path", ""), *sum = json_text_or(input, "sha256", "");
    if (*path != '/' || strlen(path) >= PATH_MAX || !entry_path_is_plain(path + 1))
        return NULL;
    const char *inside = work_dir ? path_below(path, work_dir) : NULL;
    bool has_sum = strlen(sum) == CHECKSUM_SIZE && !sum[strspn(sum, "0123456789abcdef")];
    return json_pack("{ss sI sI ss?}", "path", inside ? inside + strspn(inside, "/") : path, "size",
                     json_integer_value(json_object_get(input, "size")), "modified_us",
                     json_integer_value(json_object_get(input, "modified_us")), "sha256",
                     has_sum ? sum : NULL);
}

static json_t *check_packages(json_t *given)
{
    json_t *packages = json_object(), *version;
    const char *name;
    json_object_foreach(given, name, version)
        if (json_is_text(version) && json_string_length(version) <= MAX_WORD &&
            strlen(name) <= MAX_WORD && json_object_size(packages) < MAX_PACKAGES)
            json_object_set(packages, name, version);
    return packages;
}

void provenance_check(json_t *fields, const char *work_dir)
{
    const json_t *given = json_object_get(fields, "provenance");
    if (!json_is_object(given))
        return;
    const json_t *listed = json_object_get(given, "inputs");
    json_t *inputs = json_array(), *line = json_object_get(given, "inert_from");
    for (size_t i = 0; i < json_array_size(listed) && i < MAX_INPUTS; i++)
        json_array_append_new(inputs, check_input(json_array_get(listed, i), work_dir));
    bool is_complete = !json_is_false(json_object_get(given, "inputs_complete")) &&
                       json_array_size(inputs) == json_array_size(listed);
    json_object_set_new(fields, "provenance",
                        json_pack("{so s[] sb so sO?}", "inputs", inputs, "created",
                                  "inputs_complete", is_complete, "packages",
                                  check_packages(json_object_get(given, "packages")), "inert_from",
                                  json_integer_value(line) > 0 ? line : NULL));
}

void provenance_add_created(json_t *fields, json_t *paths)
{
    if (!json_array_size(paths))
        return;
    if (!json_is_object(json_object_get(fields, "provenance"))) {
        json_object_set_new(fields, "provenance", json_object());
        provenance_check(fields, NULL);
    }
    json_object_set(json_object_get(fields, "provenance"), "created", paths);
}
