/* A file of --tools, a server's tool and result, and the arguments that code gives such a tool. */
#include "executors/model/env_file.h"
#include "executors/model/tools_file.h"
#include "executors/tools/conversion.h"
#include "executors/tools/signatures.h"
#include "support/handles.h"
#include "tests/fuzz/fuzz.h"

static void try_as_file(const char *data, size_t size)
{
    AUTO(cellkeep_error) *error = NULL;
    json_auto_t *file = tools_file_parse(data, size, "/folder", &error);
    REQUIRE(!file != !error);
    const char *name;
    json_t *server;
    json_object_foreach(json_object_get(file, "servers"), name, server)
        REQUIRE(json_array_size(json_object_get(server, "argv")) &&
                *json_text_or(server, "folder", "") == '/');
}

static void try_as_tool(const json_t *tool)
{
    json_auto_t *described = signatures_describe(tool);
    json_auto_t *taken = json_object();
    const char *name = signatures_take_name(taken, json_text_or(tool, "name", ""), 72);
    const char *signature = json_text_or(described, "signature", NULL);
    AUTO(cellkeep_options) *options = cellkeep_options_new();
    REQUIRE(signature && !strpbrk(signature, "\r\n"));
    REQUIRE(cellkeep_options_set_tool(options, name, signature,
                                      json_text_or(described, "doc", NULL), NULL) == CELLKEEP_OK);
}

void fuzz(const char *data, size_t size)
{
    try_as_file(data, size);
    json_auto_t *env = json_object();
    env_file_parse(data, size, env, NULL);
    json_auto_t *json = json_read(data, size, NULL);
    if (!json_is_object(json))
        return;
    try_as_tool(json);
    AUTO(cellkeep_error) *refusal = NULL;
    json_auto_t *arguments = conversion_of_arguments(json, NULL, &refusal);
    REQUIRE(!arguments || !refusal);
    AUTO(cellkeep_error) *failure = NULL;
    AUTO_FREE char *value = conversion_of_result(json, size % 2, &failure);
    REQUIRE(!value != !failure);
    json_auto_t *back = value ? json_read(value, strlen(value), NULL) : NULL;
    REQUIRE(!json_object_get(back, "$cellkeep") ||
            text_equals(json_text_or(back, "$cellkeep", NULL), "dict"));
}
