gemcut_library(Runtime GemcutSupport ${CMAKE_DL_LIBS})
