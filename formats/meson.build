library_sources += files(
  'document.c',
  'markdown.c',
  'script.c',
  'source.c',
)
library_dependencies += dependency('libcmark')
