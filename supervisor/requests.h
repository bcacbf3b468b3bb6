/* What each of the library's requests does. */
#pragma once

#include "stream/protocol.h"

void requests_open(void);
void requests_serve(const struct packet *request);
bool requests_keep_folders(void);
