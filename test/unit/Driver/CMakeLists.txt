gemcut_unit_test(Driver GemcutDriver)
