gemcut_unit_test(Verify GemcutVerify GemcutSimulator)

# It does the tests' arithmetic.
set_source_files_properties(ModelKernel.cpp PROPERTIES COMPILE_OPTIONS -O2)
