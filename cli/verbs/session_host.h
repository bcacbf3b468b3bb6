#pragma once

/* `cellkeep session host`. `argv` begins with its name. */
int session_host(int argc, char **argv);
