/* HMAC-SHA256 by libcrypto, which uses the processor's SHA instructions and is several times faster
 * than libsodium. Loading it costs megabytes, so that waits for a flood. */
#pragma once

#include "support/jupyter_frames.h"

/* False where libcrypto 3 is not installed. */
bool fast_hmac(const char *key, const struct frame *parts, size_t count, unsigned char digest[32]);
