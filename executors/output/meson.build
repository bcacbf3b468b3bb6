library_sources += files(
  'capped_text.c',
  'charts.c',
  'display_text.c',
  'displays.c',
  'earlier.c',
  'html.c',
  'html_tokens.c',
  'outputs.c',
  'screen.c',
  'store.c',
  'traceback.c',
  'transcript.c',
)
