gemcut_library(Support Threads::Threads)
