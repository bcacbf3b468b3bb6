foreach name : ['session', 'streaming', 'many']
  executable(name, name + '.c', dependencies: cellkeep_dep)
endforeach

curl = dependency('libcurl', required: false, disabler: true)
executable('agent', 'agent.c', dependencies: [cellkeep_dep, curl, dependency('jansson')])
