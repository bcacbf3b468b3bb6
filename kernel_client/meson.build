library_sources += files(
  'channel.c',
  'client.c',
  'connection.c',
  'context.c',
  'kernelspec.c',
  'stream_text.c',
  'wire.c',
)
library_dependencies += dependency('libzmq')
