name: vascdask
display_name: vascdask
contributions:
  commands:
    - id: vascdask.read_result
      title: Open a vascdask result
      python_name: vascdask.commands.view.plugin:get_reader
  readers:
    - command: vascdask.read_result
      accepts_directories: true
      filename_patterns: ["*summary.json"]
