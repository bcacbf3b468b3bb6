/* The key under which this user's images are encrypted. Closed places cannot see its folder. */
#pragma once

#include "executors/saving/preface.h"
#include "support/error.h"

#include <sodium.h>

struct image_key {
    unsigned char secret[crypto_secretstream_xchacha20poly1305_KEYBYTES];
    /* Derived from that, for an autosave. */
    unsigned char for_chunks[crypto_aead_xchacha20poly1305_ietf_KEYBYTES];
    unsigned char for_digests[crypto_generichash_KEYBYTES];
    /* It tells a file with another key from a damaged one. */
    unsigned char id[KEY_ID_SIZE];
};

/* It blocks. With `may_make`, the first call makes the key. */
cellkeep_status image_key_load(struct image_key *key, bool may_make, cellkeep_error **error);
