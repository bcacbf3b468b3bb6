# Each target, with the sources that it needs beyond the library and the servers.
targets = {
  'docker': [],
  'document': [],
  'e2b': [],
  'frames': [],
  'html': [],
  'http': [],
  'json': [],
  'keeper': [],
  'kernelspec': [],
  'stream': [],
  'mcp': [],
  'notebook': [],
  'options': [],
  'progress': [],
  'proxy': [],
  'remote': [],
  'saved_file': [],
  'saved_image': [],
  'screen': [],
  'terminal': files('../../cli/terminal/terminal.c'),
  'tool_calls': [],
  'tool_servers': [],
  'traceback': [],
  'transcript': [],
  'wire': [],
}

foreach name, more : targets
  sources = [files('targets' / name + '.c'), more]
  if '-fsanitize=fuzzer-no-link' in get_option('c_args')
    executable(name, 'entry.c', sources, dependencies: servers_dep, link_args: '-fsanitize=fuzzer')
  else
    test(
      'fuzz-cases-' + name,
      executable('replay-' + name, 'replay.c', sources, dependencies: servers_dep),
      args: meson.current_source_dir() / 'cases' / name,
    )
  endif
endforeach
