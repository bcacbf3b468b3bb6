#include "servers/mcp/file_kinds.h"

#include "support/text.h"

#include <sys/param.h>

#define SAMPLE_SIZE 400

static const struct {
    const char *signature, *name;
} kinds[] = {
    {"PK\x03\x04", "a ZIP archive, as .xlsx, .docx and .npz files are"},
    {"\xd0\xcf\x11\xe0", "an old Office file, such as .xls"},
    {"%PDF-", "a PDF"},
    {"PAR1", "a Parquet file"},
    {"ARROW1", "an Arrow file"},
    {"SQLite format 3", "an SQLite database"},
    {"\x89HDF", "an HDF5 file"},
    {"\x93NUMPY", "a NumPy array"},
    {"\x1f\x8b", "compressed with gzip"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd"},
    {"\xff\xfe", "text in UTF-16"},
    {"\xfe\xff", "text in UTF-16"},
};

static bool has_control_bytes(const struct buffer *bytes)
{
    for (size_t i = 0; i < bytes->size; i++) {
        unsigned char byte = (unsigned char)bytes->data[i];
        if (!byte || (byte < ' ' && !strchr("\t\n\f\r\x1a\x1b", byte)))
            return true;
    }
    return false;
}

/* Which encoding it has cannot be known, but a model can often tell from the words. */
static void add_sample(struct buffer *out, const char *data, size_t size)
{
    for (const char *end = data + size, *bad; data < end; data = bad + 1) {
        bad = text_find_invalid(data, (size_t)(end - data));
        buffer_append(out, data, (size_t)((bad ? bad : end) - data));
        if (!bad)
            break;
        buffer_printf(out, "\\x%02x", (unsigned char)*bad);
    }
}

void file_kinds_describe(struct buffer *out, const struct buffer *bytes, size_t offset)
{
    const char *data = buffer_text(bytes);
    for (size_t i = 0; !offset && i < COUNT(kinds); i++) {
        if (text_starts(data, kinds[i].signature)) {
            buffer_printf(out, "It is %s.", kinds[i].name);
            return;
        }
    }
    const char *bad = text_find_invalid(data, bytes->size);
    if (!bad || has_control_bytes(bytes)) {
        buffer_add(out, "It is not text.");
        return;
    }
    buffer_printf(out, "It is text, but not UTF-8 (see byte %zu); it may be Latin-1. A sample:\n",
                  offset + (size_t)(bad - data));
    size_t size = MIN(bytes->size, SAMPLE_SIZE);
    add_sample(out, data, size);
    if (bad >= data + size) {
        const char *from = MAX(data + size, bad - SAMPLE_SIZE / 8);
        buffer_add(out, "\n...\n");
        add_sample(out, from, MIN((size_t)(data + bytes->size - from), SAMPLE_SIZE / 4));
    }
}
