# gemcut goes by its name, so a link will do.
set(link ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/gemcut-ckprofiler)
add_custom_command(OUTPUT ${link}
  COMMAND ${CMAKE_COMMAND} -E create_symlink gemcut ${link}
  DEPENDS gemcut)
add_custom_target(gemcut-ckprofiler ALL DEPENDS ${link})
