#include "executors/runners/kernel/injection.h"

#include "support/embedded.h"
#include "support/json.h"
#include "support/text.h"

#include <sodium.h>

#define WORKER "cellkeep_kernel/worker/"
/* What a stock kernel borrows from the bundled one. */
#define BORROWED                                                                                   \
    "cellkeep_kernel/__init__.py cellkeep_kernel/shared/__init__.py "                              \
    "cellkeep_kernel/shared/change_entries.py " WORKER "__init__.py " WORKER "charts.py " WORKER   \
    "failures.py " WORKER "fonts.py " WORKER "imports.py " WORKER "long_errors.py " WORKER         \
    "termination.py " WORKER "tools.py " WORKER "variables.py"

/* As a Python expression, so that none of the bytes can be taken for code. */
static void add_bytes(struct buffer *code, const void *data, size_t size)
{
    buffer_add(code, "b''.fromhex('");
    char *room = buffer_reserve(code, 2 * size);
    if (room && sodium_bin2hex(room, 2 * size + 1, data, size))
        buffer_resize(code, code->size + 2 * size);
    buffer_add(code, "')");
}

void injection_collect(json_t *sources, const char *package)
{
    bool borrows = text_equals(package, "_cellkeep_stock");
    for (const struct embedded_file *file = embedded_files; file->name; file++)
        if ((text_starts(file->name, package) && file->name[strlen(package)] == '/') ||
            (borrows &&
             (text_among(file->name, BORROWED) || text_starts(file->name, WORKER "changes/") ||
              text_starts(file->name, WORKER "provenance/"))))
            json_object_set_new(sources, file->name, json_string(file->data));
}

/* Begins a line that runs offer.py and then `statement`, and leaves their variables open. */
static void begin_line(struct buffer *code, const char *package, const char *statement)
{
    const struct embedded_file *offer = embedded_find("injected/offer.py");
    json_auto_t *sources = json_object();
    injection_collect(sources, package);
    buffer_add(code, "__import__('builtins').exec(");
    add_bytes(code, offer->data, embedded_size(offer));
    buffer_printf(code, " + b'%s', {'sources': ", statement);
    /* JSON's objects and strings are Python's too. */
    json_write(code, sources, JSON_COMPACT);
}

void injection_add_offer(struct buffer *code, const char *package)
{
    begin_line(code, package, "offer(sources)");
    buffer_add(code, "})\n");
}

void injection_add_call(struct buffer *code, const char *package, const char *function,
                        const struct iovec *arguments, size_t count)
{
    begin_line(code, package, "call(sources, package, function, arguments)");
    buffer_printf(code, ", 'package': '%s', 'function': '%s', 'arguments': [", package, function);
    for (size_t i = 0; i < count; i++) {
        add_bytes(code, arguments[i].iov_base, arguments[i].iov_len);
        buffer_add(code, ", ");
    }
    buffer_add(code, "]})\n");
}
