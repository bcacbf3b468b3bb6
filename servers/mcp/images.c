#include "servers/mcp/images.h"

#include "servers/mcp/image_sides.h"
#include "support/base64.h"
#include "support/json.h"
#include "support/text.h"

/* In an output's metadata: a bundle of its own. */
#define REDUCED_KEY "cellkeep/reduced"

static const struct format {
    const char *type;
    /* A file's first bytes; "?" is any. */
    const char *signature;
    size_t (*longer_side)(const unsigned char *data, size_t size);
} formats[] = {
    {"image/png", "\x89PNG\r\n\x1a\n", png_longer_side},
    {"image/jpeg", "\xff\xd8\xff", jpeg_longer_side},
    {"image/gif", "GIF8?a", gif_longer_side},
    {"image/webp", "RIFF????WEBP", webp_longer_side},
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

bool images_has_long_side(const char *data, size_t size)
{
    for (size_t i = 0; i < COUNT(formats); i++)
        if (has_signature(data, size, formats[i].signature))
            return formats[i].longer_side((const unsigned char *)data, size) > MAX_IMAGE_SIDE;
    return false;
}

/* Kernels break base64 into lines, which MCP does not allow. */
static json_t *image_content(const struct format *format, const json_t *data)
{
    AUTO_BUFFER text = BUFFER(2 * (size_t)MAX_IMAGE_SIZE), image = BUFFER(text.ceiling);
    json_join(&text, data);
    if (text.failed || !base64_decode(&image, buffer_text(&text), text.size) ||
        image.size > MAX_IMAGE_SIZE || !has_signature(image.data, image.size, format->signature) ||
        images_has_long_side(image.data, image.size))
        return NULL;
    return json_pack("{ss ss so}", "type", "image", "mimeType", format->type, "data",
                     base64_encode(image.data, image.size));
}

/* NULL if the bundle has no image. */
static const struct format *format_in(const json_t *bundle)
{
    for (size_t i = 0; i < COUNT(formats); i++)
        if (json_object_get(bundle, formats[i].type))
            return &formats[i];
    return NULL;
}

/* An image that is there already counts as added. */
static bool add_image(json_t *content, const json_t *bundle)
{
    const struct format *format = format_in(bundle);
    if (!format || json_array_size(content) == MAX_IMAGES)
        return false;
    json_auto_t *image = image_content(format, json_object_get(bundle, format->type));
    for (size_t i = 0; i < json_array_size(content); i++)
        if (json_equal(json_array_get(content, i), image))
            return true;
    return json_array_append(content, image) == 0;
}

struct image_counts images_collect(const json_t *outputs, json_t *content)
{
    struct image_counts counts = {0};
    size_t index;
    const json_t *output;
    json_array_foreach(outputs, index, output) {
        const json_t *bundle = json_object_get(output, "data");
        if (!format_in(bundle) || add_image(content, bundle))
            continue;
        if (add_image(content, json_object_get(json_object_get(output, "metadata"), REDUCED_KEY)))
            counts.reduced++;
        else
            counts.left_out++;
    }
    return counts;
}
