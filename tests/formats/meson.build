foreach name : ['documents', 'notebooks']
  test(
    'formats-' + name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: harness),
  )
endforeach
