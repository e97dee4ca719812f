find_package(GTest REQUIRED)
gemcut_add_subdirectories()
