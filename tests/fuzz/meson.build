# Each target, with the sources that it needs beyond the library.
targets = {
  'docker': [],
  'document': [],
  'frames': files('../../cli/session/frames.c'),
  'json': [],
  'kernelspec': [],
  'stream': [],
  'mcp': mcp_server_sources + files('../../cli/listings.c'),
  'notebook': [],
  'options': [],
  'progress': [],
  'screen': [],
  'terminal': files('../../cli/terminal.c'),
  'traceback': [],
  'transcript': [],
  'wire': [],
}

foreach name, more : targets
  sources = [files('targets' / name + '.c'), more]
  if '-fsanitize=fuzzer-no-link' in get_option('c_args')
    executable(name, 'entry.c', sources, dependencies: internal_dep, link_args: '-fsanitize=fuzzer')
  else
    test(
      'fuzz-cases-' + name,
      executable('replay-' + name, 'replay.c', sources, dependencies: internal_dep),
      args: meson.current_source_dir() / 'cases' / name,
    )
  endif
endforeach
