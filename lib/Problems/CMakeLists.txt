include(Embed)

gemcut_library(Problems GemcutSupport)

file(GLOB suites CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bench/suites/*.csv)
gemcut_embed(GemcutProblems suiteFiles ${suites})
