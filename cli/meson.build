cli_sources = files(
  'arguments.c',
  'driver.c',
  'executor_flags.c',
  'images.c',
  'local.c',
  'main.c',
  'prompt.c',
  'repl/completion.c',
  'repl/editor.c',
  'repl/repl.c',
  'report.c',
  'run/plan.c',
  'run/recording.c',
  'run/run.c',
  'session/address.c',
  'session/answers.c',
  'session/caller.c',
  'session/client.c',
  'session/frames.c',
  'session/journal.c',
  'session/server.c',
  'session/session.c',
  'session/verb.c',
  'signals.c',
  'terminal.c',
  'view.c',
)
cli_dependencies = [dependency('libedit')]

subdir('mcp')
subdir('machine')
