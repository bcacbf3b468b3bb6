/* `cellkeep session set-value` and `get-value`. */
#pragma once

int session_set_value(int argc, char **argv);
int session_get_value(int argc, char **argv);
