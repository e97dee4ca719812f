# A functional model of an H100 behind the CUDA driver's interface.

file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/Harness/Simulator/PTX/*.cpp)
add_library(CudaModel MODULE ${sources})
set_target_properties(CudaModel PROPERTIES
  OUTPUT_NAME cuda LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
  VISIBILITY_INLINES_HIDDEN ON)
target_link_libraries(CudaModel PRIVATE GemcutSupport)
target_link_options(CudaModel PRIVATE -Wl,--exclude-libs,ALL)

# For programs that open the model themselves.
add_library(OnCudaModel INTERFACE)
add_dependencies(OnCudaModel CudaModel)
target_compile_definitions(OnCudaModel INTERFACE
  GEMCUT_CUDA_MODEL="$<TARGET_FILE:CudaModel>")
target_include_directories(OnCudaModel INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(OnCudaModel INTERFACE GemcutRuntime)

gemcut_unit_test(CudaModel OnCudaModel Gemcut::LLVM)

# model_test(NAME ARGUMENT...): runs gemcut on the model.
function(model_test name)
  add_test(NAME cuda.${name} COMMAND gemcut ${ARGN} --device cuda)
  set_tests_properties(cuda.${name} PROPERTIES
    ENVIRONMENT GEMCUT_CUDA_LIBRARY=$<TARGET_FILE:CudaModel>)
endfunction()

model_test(hopper run ${CMAKE_CURRENT_SOURCE_DIR}/hopper.txt --target sm_90)
model_test(variants run ${CMAKE_CURRENT_SOURCE_DIR}/hopper-variants.txt --target sm_90)
model_test(quantized run ${CMAKE_CURRENT_SOURCE_DIR}/hopper-quantized.txt --target sm_90)
model_test(fusion run ${CMAKE_CURRENT_SOURCE_DIR}/fusion.txt --target sm_90)
model_test(ampere run ${CMAKE_CURRENT_SOURCE_DIR}/ampere.txt --target sm_80)
model_test(ada run ${CMAKE_CURRENT_SOURCE_DIR}/ada.txt --target sm_86,sm_89)
model_test(tf32 run ${CMAKE_CURRENT_SOURCE_DIR}/hopper-tf32.txt --target sm_90)
model_test(halo run ${CMAKE_CURRENT_SOURCE_DIR}/hopper-halo.txt --target sm_90)
model_test(straddling run ${CMAKE_CURRENT_SOURCE_DIR}/hopper-straddling.txt --target sm_90)
model_test(doubles run ${CMAKE_CURRENT_SOURCE_DIR}/hopper-doubles.txt --target sm_90)
model_test(resident run ${CMAKE_CURRENT_SOURCE_DIR}/hopper-resident.txt --target sm_90:units=2)
model_test(patches run ${PROJECT_SOURCE_DIR}/test/e2e/patches.txt --target sm_90 --data non-finite)
model_test(pieces run ${CMAKE_CURRENT_SOURCE_DIR}/hopper-pieces.txt --target sm_90)
foreach(data non-finite extreme)
  model_test(pieces.${data} run ${CMAKE_CURRENT_SOURCE_DIR}/hopper-pieces.txt --target sm_90 --data ${data})
  model_test(tf32.${data} run ${CMAKE_CURRENT_SOURCE_DIR}/hopper-tf32.txt --target sm_90 --data ${data})
endforeach()
model_test(terms run ${CMAKE_CURRENT_SOURCE_DIR}/hopper-terms.txt --target sm_90 --data non-finite)
model_test(fuzz fuzz --seed 1 --cases 12 --target sm_80,sm_90)

# planted_fault(OPCODE MESSAGE TARGET PROBLEM...): without the instructions that
# start with OPCODE, the problem must fail with MESSAGE.
function(planted_fault opcode message target)
  model_test(without.${opcode} run ${ARGN} --split-k 1 --target ${target})
  set_property(TEST cuda.without.${opcode} APPEND PROPERTY
    ENVIRONMENT GEMCUT_CUDA_MODEL_DROP=${opcode})
  set_tests_properties(cuda.without.${opcode} PROPERTIES
    PASS_REGULAR_EXPRESSION ${message})
endfunction()

set(gemm gemm --m 128 --n 64 --k 256 --schedule tile=64x64x32,stages=2)
planted_fault(wgmma.wait_group "wgmma or TMA may still be reading" sm_90 ${gemm})
planted_fault(cp.async.bulk.wait_group "TMA may still be reading" sm_90 ${gemm})
planted_fault(fence.proxy "no proxy fence" sm_90 ${gemm})
planted_fault(mbarrier.arrive.shared "deadlock" sm_90 ${gemm})
planted_fault(griddepcontrol.wait "before it waits" sm_90 ${gemm})
planted_fault(bar.sync "elements are wrong" sm_80 ${gemm})
