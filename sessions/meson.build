sessions_library = static_library(
  'cellkeep-sessions',
  'call.c',
  'listings.c',
  'operations.c',
  'queue.c',
  'record.c',
  'session.c',
  'table.c',
  'thread.c',
  'work_dir.c',
  dependencies: internal_dep,
)
sessions_dep = declare_dependency(link_with: sessions_library, dependencies: internal_dep)
