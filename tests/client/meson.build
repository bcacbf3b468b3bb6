program = executable('client', 'test_client.c', dependencies: harness)
foreach profile : ['ipykernel6', 'ipykernel7', 'r']
  test('client ' + profile, program, args: profile, suite: 'client', timeout: 600)
endforeach
