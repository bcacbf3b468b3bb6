program = executable(
  'soak',
  'blocks.c',
  'drive.c',
  'faults.c',
  'model.c',
  'test_soak.c',
  dependencies: harness,
)
foreach profile : docker + host
  test('soak ' + profile, program, args: profile, suite: 'soak', timeout: 0)
endforeach
