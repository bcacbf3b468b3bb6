/* A kernel.json, which an image may hold, is refused with a reason or gives a whole command. */
#include "kernel_client/kernelspec.h"
#include "support/handles.h"
#include "tests/fuzz/fuzz.h"

void fuzz(const char *data, size_t size)
{
    AUTO(cellkeep_error) *error = NULL;
    json_auto_t *spec = kernelspec_parse("/specs/one", data, size, &error);
    REQUIRE(!spec != !error);
    if (!spec)
        return;
    const json_t *words = json_object_get(spec, "argv");
    json_auto_t *argv = kernelspec_argv(spec, "/run/c.json", "/env/bin/python", "/env");
    REQUIRE(json_array_size(argv) == json_array_size(words));
    for (size_t i = 1; i < json_array_size(argv); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        const char *filled = json_string_value(json_array_get(argv, i));
        REQUIRE(!strstr(filled, "{connection_file}"));
        REQUIRE(strpbrk(word, "{~") || text_equals(filled, word));
    }
    json_auto_t *variables = json_pack("{ss}", "A", "$A");
    json_auto_t *env = kernelspec_env(spec, variables);
    REQUIRE(json_array_size(env) <= json_object_size(json_object_get(spec, "env")));
    REQUIRE(!kernelspec_supports_curve(spec) || json_object_get(spec, "metadata"));
    REQUIRE(!kernelspec_is_ipykernel(spec) || json_array_size(argv) > 1);
}
