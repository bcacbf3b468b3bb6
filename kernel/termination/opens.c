/* Tells a Python kernel of the files that code opens (worker/provenance/inputs.py).
 *
 * An audit hook written in Python would be called for every id() too, and make copy.deepcopy a
 * quarter slower. This shares termination.c's library, so that a kernel loads only one. */
#include <stddef.h>

/* Python's own functions and objects, from the loader. */
struct opens_listener {
    void *(*current_interpreter)(void);
    void *(*call)(void *function, void *arguments);
    void (*release)(void *object);
    void *interpreter;
    void *on_open;
    void *on_connect;
};

__attribute__((visibility("default"))) int opens_hook(const char *event, void *arguments,
                                                      const struct opens_listener *listener);

static int equals(const char *text, const char *other)
{
    for (; *text == *other; text++, other++)
        if (!*text)
            return 1;
    return 0;
}

int opens_hook(const char *event, void *arguments, const struct opens_listener *listener)
{
    void *function = equals(event, "open")              ? listener->on_open
                     : equals(event, "sqlite3.connect") ? listener->on_connect
                                                        : NULL;
    if (!function || listener->current_interpreter() != listener->interpreter)
        return 0;
    void *returned = listener->call(function, arguments);
    listener->release(returned);
    return returned ? 0 : -1;
}
