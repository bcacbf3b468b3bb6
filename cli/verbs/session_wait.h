#pragma once

/* `cellkeep session wait`, which prints and exits as `run` does. */
int session_wait(int argc, char **argv);
