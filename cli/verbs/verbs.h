/* Each verb gets its own name as argv[0], and returns the exit code. */
#pragma once

int verb_run(int argc, char **argv);
int verb_repl(int argc, char **argv);
int verb_session(int argc, char **argv);
int verb_mcp(int argc, char **argv);
int verb_watch(int argc, char **argv);
int verb_serve(int argc, char **argv);
int verb_kernels(int argc, char **argv);
int verb_image(int argc, char **argv);
int verb_doctor(int argc, char **argv);
