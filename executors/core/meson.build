library_sources += files(
  'beside.c',
  'blocking.c',
  'executor.c',
  'file_history.c',
  'headroom.c',
  'injected_call.c',
  'ladder.c',
  'operation.c',
  'pool.c',
  'preparation.c',
  'request.c',
  'server_tools.c',
  'steps.c',
  'tools.c',
  'undo.c',
  'undo_note.c',
)

subdir('operations')
