library_sources += files(
  'document.c',
  'markdown.c',
  'notebook/notebook.c',
  'notebook/outputs.c',
  'notebook/papermill.c',
  'notebook/parameters.c',
  'notebook/read.c',
  'notebook/replay.c',
  'notebook/save.c',
  'notebook/statements.c',
  'script.c',
  'source.c',
)
library_dependencies += dependency('libcmark')
