gemcut_add_subdirectories()
