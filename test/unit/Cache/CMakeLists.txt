gemcut_unit_test(Cache GemcutCache)
target_include_directories(CacheTests PRIVATE ../Support)
