sessions_library = static_library(
  'cellkeep-sessions',
  'background.c',
  'call.c',
  'listings.c',
  'operations.c',
  'queue.c',
  'record.c',
  'session.c',
  'table.c',
  'thread.c',
  'unseen.c',
  'watchers.c',
  'work_dir.c',
  dependencies: internal_dep,
)
sessions_dep = declare_dependency(link_with: sessions_library, dependencies: internal_dep)
