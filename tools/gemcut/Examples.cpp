#include "Examples.h"

#include "gemcut/Support/Text.h"

namespace gemcut::driver {
namespace {

constexpr std::string_view problems = R"(PROBLEMS is one of:
  gemm --m 512 --n 256 --k 64 [--trans-b ...]
  conv --n 8 --c 64 --k 64 --input 56x56 --filter 3x3 [--pad 1 ...]
  grouped-gemm, layer-norm, amax or khatri-rao, with their flags
  --suite ck-resnet50 [--batch 256] [--dir fwd,bwd-data,bwd-weight]
  FILE...   .mlir, .csv, or a log of command lines; - is standard input
  FOLDER    of a saved plan, for run, bench and inspect
  -- LINE   of MIOpenDriver, hipblaslt-bench, rocblas-bench, ckProfiler,
            cutlass_profiler or rocMLIR

)";

constexpr std::string_view exitStatus = R"(

Exit status: 0 all passed, 1 a wrong result or a fault, 2 bad input,
3 no such device, 5 an internal error.)";

constexpr std::pair<std::string_view, std::string_view> examples[] = {
    {"", R"(
  gemcut run -- MIOpenDriver convfp16 -n 2 -c 64 -H 28 -W 28 -k 64 -F 1
  gemcut bench --suite resnet50-v1.5 --report resnet50.html
  gemcut help run)"},
    {"compile", R"(
  gemcut compile gemm --m 4096 --n 4096 --k 4096 --target gfx950 -o out
  gemcut compile gemm --m 512 --n 512 --k 512 --target sm_90 --emit asm)"},
    {"run", R"(
  gemcut run gemm --m 512 --n 256 --k 64 --bias --activation gelu
  gemcut run --suite ck-resnet50 --dir fwd,bwd-data --target gfx942,gfx1201
  gemcut run -- hipblaslt-bench -m 768 -n 64 -k 768 --transA T
  gemcut run resnet --feed image=cat.npy --expect scores.npy
  gemcut run training.log --save reproducers)"},
    {"bench", R"(
  gemcut bench --suite resnet50-v1.5 --batch 16 --vs vendor --report page.html
  gemcut bench gemm --m 4096 --n 4096 --k 4096 --schedules 10
  gemcut bench shapes.csv --csv > results.csv)"},
    {"tune", R"(
  gemcut tune --suite gemm-llm --budget 60 --table llm.txt
  gemcut bench --suite gemm-llm --table llm.txt)"},
    {"merge", R"(
  gemcut merge part1.txt part2.txt -o tuning.txt)"},
    {"read", R"(
  gemcut read -- MIOpenDriver convbfp16 -n 2 -c 64 -H 28 -W 28 -k 64 -F 4
  gemcut read training.log > shapes.csv)"},
    {"compare", R"(
  gemcut compare old.json new.json
  gemcut compare old.csv new.csv --noise 10)"},
    {"report", R"(
  gemcut report results.json -o results.html)"},
    {"inspect", R"(
  gemcut inspect gemm --m 4096 --n 4096 --k 4096 --target gfx950)"},
    {"launch", R"(
  gemcut launch add.hsaco --grid 4 --block 256 --save out x.npy y.npy 1024)"},
    {"fuzz", R"(
  gemcut fuzz --seed 1 --cases 1000
  gemcut fuzz --cases 200 --target sm_80,sm_90)"},
    {"self-test", R"(
  gemcut self-test
  gemcut self-test launch matrix -o first.json)"},
    {"list", R"(
  gemcut list targets
  gemcut list suites)"},
    {"completion", R"(
  source <(gemcut completion bash)
  gemcut completion fish | source)"}};

} // namespace

std::string helpFooter(std::string_view command, bool takesProblems) {
  std::string footer(takesProblems ? problems : "");
  for (auto [name, lines] : examples)
    if (name == command)
      footer += concat("Examples:", lines);
  return concat(footer, command.empty() ? exitStatus : "");
}

} // namespace gemcut::driver
