cli_sources = files(
  'arguments.c',
  'executor_flags.c',
  'local.c',
  'main.c',
  'prompt.c',
  'report.c',
  'run/plan.c',
  'run/run.c',
  'signals.c',
  'terminal.c',
  'view.c',
)
cli_dependencies = []

foreach folder : ['mcp', 'machine']
  if import('fs').exists(folder / 'meson.build')
    subdir(folder)
    cli_dependencies += declare_dependency(compile_args: '-DHAVE_' + folder.to_upper())
  endif
endforeach
