mcp_server_sources = files(
  'answers.c',
  'call.c',
  'export.c',
  'history.c',
  'images.c',
  'lines.c',
  'outbox.c',
  'progress.c',
  'request.c',
  'server.c',
  'session.c',
  'sessions.c',
  'tools.c',
)
cli_sources += mcp_server_sources + files('mcp.c')
