#pragma once

int session_jupyter(int argc, char **argv);
