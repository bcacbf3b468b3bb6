#include "executors/runners/kernel/packages.h"

#include "support/embedded.h"
#include "support/json.h"
#include "support/text.h"

#include <sodium.h>

void packages_add_data(struct buffer *code, const char *data, size_t size)
{
    buffer_add(code, "b''.fromhex('");
    char *room = buffer_reserve(code, 2 * size);
    if (room && sodium_bin2hex(room, 2 * size + 1, (const unsigned char *)data, size))
        buffer_resize(code, code->size + 2 * size);
    buffer_add(code, "')");
}

void packages_add_bytes(struct buffer *code, const char *text)
{
    packages_add_data(code, text, strlen(text));
}

void packages_collect(json_t *sources, const char *package)
{
    for (const struct embedded_file *file = embedded_files; file->name; file++)
        if (text_starts(file->name, package) && file->name[strlen(package)] == '/')
            json_object_set_new(sources, file->name, json_string(file->data));
}

void packages_add_offer(struct buffer *code, const char *package)
{
    json_auto_t *sources = json_object();
    packages_collect(sources, package);
    buffer_add(code, "__import__('builtins').exec(");
    packages_add_bytes(code, embedded_find("kernel/offer.py")->data);
    /* JSON's objects and strings are Python's too. */
    buffer_add(code, " + b'offer(sources)', {'sources': ");
    json_write(code, sources, JSON_COMPACT);
    buffer_add(code, "})\n");
}
