gemcut_unit_test(Tune GemcutTune)
