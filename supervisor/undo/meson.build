undo_sources = files(
  'clone.c',
  'disk.c',
  'displaced.c',
  'history.c',
  'journal.c',
  'keeper.c',
  'plan.c',
  'report.c',
  'rewind.c',
  'scan.c',
  'store.c',
)
