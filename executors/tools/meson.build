library_sources += files(
  'conversion.c',
  'host_program.c',
  'server.c',
  'server_link.c',
  'signatures.c',
  'tool_calls.c',
  'tool_log.c',
  'tool_socket.c',
)
