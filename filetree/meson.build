# Both ends run these, so they need libc alone.
filetree_sources = files(
  'changes.c',
  'deletions.c',
  'draft.c',
  'entry.c',
  'folder_watch.c',
  'noted_path.c',
  'rules/credentials.c',
  'rules/file_rules.c',
  'rules/git_files.c',
  'rules/git_hooks.c',
  'rules/survey.c',
  'tree.c',
)
library_sources += filetree_sources
