#include "SelfTestSteps.h"

#include <array>

namespace gemcut::driver {
namespace {

constexpr std::string_view specialValues = R"(
gemm --m 96 --n 80 --k 128 --type f16
gemm --m 96 --n 80 --k 128 --type f16 --keep-subnormals
gemm --m 96 --n 80 --k 128 --type bf16 --bias --activation gelu
gemm --m 96 --n 80 --k 128 --type tf32
gemm --m 96 --n 80 --k 128 --type e4m3
conv --n 2 --c 16 --k 24 --input 9x7 --filter 3x3 --pad 1 --dir fwd,bwd-data
)";

constexpr auto steps = std::to_array<SelfTestStep>({
    {"launch", "A kernel loads, and gets its arguments", "run", R"(
amax --m 1 --n 64
gemm --m 16 --n 16 --k 16 --type f32
)"},
    {"matrix", "Each matrix instruction has the layout and rounding assumed",
     "run", R"(
gemm --m 128 --n 128 --k 128 --type f16
gemm --m 128 --n 128 --k 128 --type bf16
gemm --m 128 --n 128 --k 128 --type f32
gemm --m 128 --n 128 --k 128 --type tf32
gemm --m 128 --n 128 --k 128 --type f64
gemm --m 128 --n 128 --k 128 --type i8
gemm --m 128 --n 128 --k 256 --type e4m3 --trans-b
gemm --m 128 --n 128 --k 256 --type e4m3fnuz --trans-b
gemm --m 128 --n 128 --k 256 --type fp4 --trans-b --block-scale-a --block-scale-b
)"},
    {"edges", "Loads out of range give zero, and such stores are dropped",
     "run", R"(
gemm --m 131 --n 67 --k 45 --align 1
gemm --m 65 --n 129 --k 33 --trans-a --lda 71 --ldd 133 --beta 1
conv --n 3 --c 5 --k 7 --input 11x13 --filter 3x3 --pad 2 --stride 2 --dir fwd,bwd-data,bwd-weight
conv --n 2 --c 32 --k 32 --groups 32 --input 15x15 --filter 5x5 --pad 2
)"},
    {"non-finite", "Infinities and NaNs reach only what depends on them",
     "run --data non-finite", specialValues},
    {"extreme", "Subnormals and overflow behave as assumed",
     "run --data extreme", specialValues},
    {"pipelines", "Software-pipelined loops wait for all that they must", "run",
     R"(
gemm --m 512 --n 512 --k 1024 --trans-b
gemm --m 512 --n 512 --k 1024 --trans-a --type bf16
conv --n 2 --c 64 --k 64 --input 28x28 --filter 3x3 --pad 1 --dir fwd,bwd-data,bwd-weight
)"},
    {"direct-to-lds", "Loads straight to LDS and transposing reads work", "run",
     R"(
gemm --m 512 --n 512 --k 512 --schedule stages=2,loads=dma,reads=transposed
gemm --m 512 --n 512 --k 512 --schedule tile=256x256x64,waves=2x4,stages=2,loop=pingpong,loads=dma,reads=transposed
)",
     "gfx950"},
    {"coherence", "Workgroups on different dies see each other's partial sums",
     "run", R"(
gemm --m 16 --n 1024 --k 16384 --trans-b --schedule kcluster=8
gemm --m 640 --n 640 --k 2048 --trans-b --schedule streamk=on
)",
     "gfx90a gfx942 gfx950 sm_90"},
    {"cross-lane", "Reductions across lanes and fast exponentials are right",
     "run", R"(
layer-norm --m 33 --n 1000
attention --batch 1 --heads 4 --kv-heads 2 --seq-q 200 --seq-k 200 --head-dim 64 --causal --dir fwd,bwd
)"},
    {"random", "Random problems pass with random schedules", "fuzz --cases 60",
     ""},
    {"large", "Offsets past 4 GiB are right", "run", R"(
gemm --m 8400000 --n 256 --k 32 --type bf16
)"},
    {"latency", "Times of small problems", "bench --vs vendor", R"(
gemm --m 16 --n 1024 --k 1024 --trans-b --type bf16
conv --n 1 --c 64 --k 64 --input 28x28 --filter 3x3 --pad 1
)"},
    {"throughput", "Times of large problems", "bench --vs vendor", R"(
gemm --m 4096 --n 4096 --k 4096 --trans-b --type bf16
gemm --m 16 --n 14336 --k 4096 --trans-b --type bf16
gemm --m 4096 --n 4096 --k 4096 --trans-b --type i8
conv --n 64 --c 128 --k 128 --input 28x28 --filter 3x3 --pad 1 --dir fwd,bwd-data,bwd-weight
conv --n 64 --c 256 --k 64 --input 56x56 --filter 1x1
attention --batch 4 --heads 32 --seq-q 2048 --seq-k 2048 --head-dim 128 --causal --type bf16
)"},
});

} // namespace

std::span<const SelfTestStep> selfTestSteps() { return steps; }

} // namespace gemcut::driver
