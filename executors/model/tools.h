/* What may name a tool. Options hold the tools themselves. */
#pragma once

/* With its NUL. It also bounds the name of a tool's exception. */
#define TOOL_NAME_SIZE 128
