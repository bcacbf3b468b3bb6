foreach module : [
  'changes',
  'connection',
  'draft',
  'escape',
  'files',
  'html',
  'json',
  'kernelspec',
  'network',
  'options',
  'relay',
  'screen',
  'stream',
  'stream_text',
  'supervisor',
  'traceback',
  'transcript',
  'wire',
]
  program = executable(module, 'test_@0@.c'.format(module), dependencies: harness)
  test(module, program, suite: 'unit', timeout: 300)
endforeach

foreach module, suite : {'record': 'unit', 'sessions': 'threads'}
  program = executable(module, 'test_@0@.c'.format(module), dependencies: [harness, sessions_dep])
  test(module, program, suite: suite, timeout: 300)
endforeach

program = executable(
  'environment',
  'test_environment.c',
  c_args: '-DSOURCE_ROOT="@0@"'.format(meson.project_source_root()),
  dependencies: harness,
)
test('environment', program, suite: 'unit')
