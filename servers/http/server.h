/* MCP and files over HTTP, for several owners. */
#pragma once

#include "servers/http/settings.h"

/* Serves, and writes its log to stdout. A ring of `reload_bell` has it read the tokens again. At
 * one of `stop_bell` it lets work under way end, or until a second; then it stops the sessions. */
cellkeep_status http_serve(const struct http_settings *settings, int reload_bell, int stop_bell,
                           cellkeep_error **error);
