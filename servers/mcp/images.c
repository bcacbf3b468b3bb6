#include "servers/mcp/images.h"

#include "support/json.h"
#include "support/text.h"

#include <sodium.h>

static const struct format {
    const char *type;
    /* A file's first bytes; "?" is any. */
    const char *signature;
} formats[] = {
    {"image/png", "\x89PNG\r\n\x1a\n"},
    {"image/jpeg", "\xff\xd8\xff"},
    {"image/gif", "GIF8?a"},
    {"image/webp", "RIFF????WEBP"},
};

static bool has_signature(const char *data, size_t size, const char *signature)
{
    for (size_t i = 0; signature[i]; i++)
        if (i == size || (signature[i] != '?' && signature[i] != data[i]))
            return false;
    return true;
}

const char *images_type_of(const char *data, size_t size)
{
    for (size_t i = 0; i < COUNT(formats); i++)
        if (has_signature(data, size, formats[i].signature))
            return formats[i].type;
    return NULL;
}

/* Kernels break base64 into lines, which MCP does not allow. */
static json_t *image_content(const struct format *format, const json_t *data)
{
    AUTO_BUFFER text = BUFFER(2 * (size_t)MAX_IMAGE_SIZE);
    json_join(&text, data);
    AUTO_FREE char *image = calloc(1, MAX_IMAGE_SIZE);
    size_t size;
    if (!image || text.failed || !text.size ||
        sodium_base642bin((unsigned char *)image, MAX_IMAGE_SIZE, text.data, text.size, " \r\n",
                          &size, NULL, sodium_base64_VARIANT_ORIGINAL) < 0 ||
        !has_signature(image, size, format->signature))
        return NULL;
    sodium_bin2base64(text.data, text.size + 1, (unsigned char *)image, size,
                      sodium_base64_VARIANT_ORIGINAL);
    return json_pack("{ss ss ss}", "type", "image", "mimeType", format->type, "data", text.data);
}

size_t images_collect(const json_t *outputs, json_t *content)
{
    size_t index, left_out = 0;
    const json_t *output;
    json_array_foreach(outputs, index, output) {
        const json_t *bundle = json_object_get(output, "data");
        const struct format *format = formats;
        while (format < formats + COUNT(formats) && !json_object_get(bundle, format->type))
            format++;
        if (format == formats + COUNT(formats))
            continue;
        json_t *image = json_array_size(content) < MAX_IMAGES
                            ? image_content(format, json_object_get(bundle, format->type))
                            : NULL;
        left_out += json_array_append_new(content, image) < 0;
    }
    return left_out;
}
