# Both ends run these, so they need libc alone.
stream_sources = files(
  'packet.c',
  'pump.c',
  'relay.c',
  'sharing.c',
)
library_sources += stream_sources
