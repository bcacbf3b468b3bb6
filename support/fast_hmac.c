#include "support/fast_hmac.h"

#include "support/library.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <string.h>

#define FUNCTIONS(X) X(fetch) X(CTX_new) X(CTX_free) X(init) X(update) X(final)

static struct {
#define DECLARE(name) __typeof__(EVP_MAC_##name) *(name);
    FUNCTIONS(DECLARE)
#undef DECLARE
} mac;
static EVP_MAC *algorithm;

static void load(void)
{
#define NAME(name) "EVP_MAC_" #name,
    static const char *const names[] = {FUNCTIONS(NAME) NULL};
    if (library_load("libcrypto.so.3", names, &mac))
        algorithm = mac.fetch(NULL, "HMAC", NULL);
}

bool fast_hmac(const char *key, const struct frame *parts, size_t count, unsigned char digest[32])
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!algorithm)
        return false;
    char hash[] = "SHA256";
    OSSL_PARAM settings[] = {OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, hash, sizeof hash - 1),
                             OSSL_PARAM_END};
    EVP_MAC_CTX *context = mac.CTX_new(algorithm);
    bool made = context && mac.init(context, (const unsigned char *)key, strlen(key), settings);
    for (size_t i = 0; made && i < count; i++)
        made = mac.update(context, (const unsigned char *)parts[i].data, parts[i].size);
    made = made && mac.final(context, digest, &(size_t){0}, 32);
    mac.CTX_free(context);
    return made;
}
