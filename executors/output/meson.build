library_sources += files(
  'capped_text.c',
  'charts.c',
  'display_text.c',
  'displays.c',
  'earlier.c',
  'html.c',
  'html_tokens.c',
  'output_dir.c',
  'outputs.c',
  'screen.c',
  'traceback.c',
  'transcript.c',
)
