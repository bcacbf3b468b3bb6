library_sources += files(
  'channel.c',
  'client.c',
  'connection.c',
  'context.c',
  'direct.c',
  'kernelspec.c',
  'kernelspec_folders.c',
  'stream_text.c',
  'wire.c',
)
library_dependencies += dependency('libzmq')
