gemcut_library(Support)
