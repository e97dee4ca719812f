add_executable(gemcut-lsp-server gemcut-lsp-server.cpp)
target_link_libraries(gemcut-lsp-server PRIVATE GemcutConversion)
gemcut_link_portably(gemcut-lsp-server)
