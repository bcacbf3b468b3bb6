foreach name : ['chunks', 'documents', 'notebooks', 'replies']
  test(
    'formats-' + name,
    executable('test_' + name, 'test_' + name + '.c', dependencies: harness),
  )
endforeach
