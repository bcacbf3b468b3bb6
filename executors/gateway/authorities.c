#include "executors/gateway/authorities.h"

#include "support/base64.h"
#include "support/certificates.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

#include <glob.h>
#include <sys/stat.h>

#define BEGIN "-----BEGIN CERTIFICATE-----"
#define END "-----END CERTIFICATE-----"
#define LINE_SIZE 64

struct gathered {
    /* Objects used as sets: of files, by device and inode, and of certificates, as base64. */
    json_t *files, *certificates;
};

/* Returns where it has got to. */
static const char *take_certificate(json_t *certificates, const char *text)
{
    AUTO_BUFFER digits = BUFFER(MIB);
    for (size_t size; (size = strspn(text += strspn(text, " \t\r\n"), BASE64_DIGITS)); text += size)
        buffer_append(&digits, text, size);
    if (text_starts(text, END) && digits.size && !digits.failed)
        json_object_set_new(certificates, digits.data, json_null());
    return text;
}

static cellkeep_status read_file(struct gathered *gathered, const char *path,
                                 cellkeep_error **error)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return CELLKEEP_OK;
    AUTO_FREE char *key =
        text_format("%ju %ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    if (key && json_object_get(gathered->files, key))
        return CELLKEEP_OK;
    json_object_set_new(gathered->files, key, json_null());
    AUTO_BUFFER content = BUFFER(16 * MIB);
    if (!file_read(path, &content))
        return fail_errno(error, CELLKEEP_UNAVAILABLE, "cannot read the certificates in %s", path);
    if (memmem(buffer_text(&content), content.size, "B\0E\0G\0I\0N", 9))
        return fail(error, CELLKEEP_INVALID, "%s is UTF-16; save it as UTF-8", path);
    for (const char *rest = buffer_text(&content); (rest = strstr(rest, BEGIN));)
        rest = take_certificate(gathered->certificates, rest + strlen(BEGIN));
    return CELLKEEP_OK;
}

/* A file, or a folder in which OpenSSL would find them by their hashes. One that is missing means
 * nothing to the caller's own programs either. */
static cellkeep_status read_path(struct gathered *gathered, const char *path,
                                 cellkeep_error **error)
{
    if (!path)
        return CELLKEEP_OK;
    TRY(read_file(gathered, path, error));
    AUTO_FREE char *pattern = text_format("%s/????????.[0-9]", path);
    CLEANUP(globfree) glob_t found = {0};
    if (pattern && glob(pattern, 0, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            TRY(read_file(gathered, found.gl_pathv[i], error));
    return CELLKEEP_OK;
}

static cellkeep_status read_all(struct gathered *gathered, const char *further,
                                cellkeep_error **error)
{
    static const char *const variables[] = {CERTIFICATE_VARIABLES};
    TRY(read_path(gathered, certificates_of_system(), error));
    for (size_t i = 0; i < COUNT(variables); i++)
        TRY(read_path(gathered, path_from_env(variables[i]), error));
    const char *given = path_from_env("SSL_CERT_DIR");
    AUTO_FREE char *folders = given ? strdup(given) : NULL;
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));)
        TRY(read_path(gathered, *folder ? folder : NULL, error));
    return read_path(gathered, further, error);
}

cellkeep_status authorities_gather(struct buffer *bundle, const char *further,
                                   cellkeep_error **error)
{
    json_auto_t *files = json_object(), *certificates = json_object();
    TRY(read_all(&(struct gathered){files, certificates}, further, error));
    const char *digits;
    json_t *unused;
    json_object_foreach(certificates, digits, unused) {
        buffer_add(bundle, BEGIN "\n");
        for (size_t at = 0, size = strlen(digits); at < size; at += LINE_SIZE) {
            buffer_append(bundle, digits + at, size - at < LINE_SIZE ? size - at : LINE_SIZE);
            buffer_add(bundle, "\n");
        }
        buffer_add(bundle, END "\n");
    }
    return bundle->failed || !certificates ? fail_memory(error) : CELLKEEP_OK;
}
