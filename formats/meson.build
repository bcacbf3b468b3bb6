library_sources += files(
  'chunks.c',
  'document.c',
  'fence.c',
  'jupytext.c',
  'magics.c',
  'markdown.c',
  'notebook/notebook.c',
  'notebook/outputs.c',
  'notebook/parameters.c',
  'notebook/read.c',
  'notebook/save.c',
  'quoting.c',
  'scanner.c',
  'script.c',
  'settings.c',
  'source.c',
)
library_dependencies += dependency('yaml-0.1')
