# These see Gemcut as a host does, through the two shared libraries.
gemcut_unit_test(CApi libgemcut GemcutRuntime)
target_include_directories(CApiTests PRIVATE ../Support ../Runtime)
target_compile_definitions(CApiTests PRIVATE
  CUDA_MODEL="$<TARGET_FILE:CudaModel>" IDLE_DRIVER="$<TARGET_FILE:IdleDriver>"
  RELEASED_SAMPLES="${PROJECT_SOURCE_DIR}/test/Released/Inputs"
  TUNING_TABLE="${PROJECT_SOURCE_DIR}/data/tuning/hopper.txt")
add_dependencies(CApiTests CudaModel IdleDriver)
