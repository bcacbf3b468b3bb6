#include "support/text.h"

#include <sodium.h>

void text_random(char *text, size_t size)
{
    unsigned char bytes[32];
    /* sodium_init fails only where its lock does; the generator then starts itself. */
    if (sodium_init() < 0)
        randombytes_stir();
    randombytes_buf(bytes, size / 2);
    sodium_bin2hex(text, size, bytes, size / 2);
}
