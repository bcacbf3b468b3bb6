#pragma once

/* `cellkeep session export`. Returns the exit code. */
int session_export(int argc, char **argv);
