#include "gemcut/Problems/Operands.h"
#include "gemcut/Problems/Random.h"
#include "gemcut/Support/Text.h"

#include <gtest/gtest.h>

#include <set>

using namespace gemcut;

namespace {

using Numbers = std::vector<int64_t>;
using Pairs = std::vector<std::pair<std::string, std::string>>;

/// A line for each request, or the message.
template <typename Read>
std::string outcomeOf(Read read) {
  try {
    std::vector<std::string> lines;
    for (const Request &request : read())
      lines.push_back(request.refusal.empty() ? toString(request)
                                              : request.refusal);
    return joinWords(lines, "\n");
  } catch (const Error &error) {
    EXPECT_EQ(error.kind(), ErrorKind::BadInput);
    return concat("error: ", error.what());
  }
}

std::string restated(const std::string &line) {
  return outcomeOf([&] { return readCommand(splitWords(line)); });
}

void expectRefusals(const std::string &lead, const Pairs &cases) {
  for (const auto &[words, cause] : cases) {
    std::string outcome = restated(lead + " " + words);
    EXPECT_TRUE(outcome.starts_with("error: ") &&
                outcome.find(cause) != std::string::npos)
        << words << " gave " << outcome;
  }
}

Problem problemOf(const std::string &line) {
  return readCommand(splitWords(line)).at(0).problem;
}

ConvProblem convOf(const std::string &line) {
  return std::get<ConvProblem>(problemOf(line).operation);
}

Numbers stridesOf(const ConvLayout &layout) {
  Numbers strides = {layout.outer, layout.group, layout.channel};
  strides.insert(strides.end(), layout.spatial.begin(), layout.spatial.end());
  return strides;
}

TEST(Syntax, GemmDefaultsArePackedAndRowMajor) {
  auto gemm = std::get<GemmProblem>(
      problemOf("gemm --m 2 --n 3 --k 5 --batch 7 --trans-a --ldb=4")
          .operation);
  EXPECT_EQ(gemm.a, (MatrixLayout{2, 10}));
  EXPECT_EQ(gemm.b, (MatrixLayout{4, 20}));
  EXPECT_EQ(gemm.d, (MatrixLayout{3, 6}));
  EXPECT_EQ(problemOf("gemm --m 1 --n 1 --k 1 --type i8").outType,
            ElementType::I32);
}

TEST(Syntax, ConvOutputFollowsTheWindow) {
  EXPECT_EQ(convOf("conv --c 1 --k 1 --input 224x10x9 --filter 7x3x1 --stride "
                   "2x1x4 --dilation 1x3x1 --pad 3x0x-1 --pad-end 2x1x0")
                .output(),
            (Numbers{112, 5, 2}));
}

TEST(Syntax, LayoutsGiveTheirStrides) {
  std::string conv =
      "conv --n 2 --c 6 --k 10 --groups 2 --input 7x11 --filter 2x4 ";
  ConvProblem nhwc = convOf(conv), nchw = convOf(conv + "--layout nchw");
  EXPECT_EQ(stridesOf(nhwc.x), (Numbers{462, 3, 1, 66, 6}));
  EXPECT_EQ(stridesOf(nhwc.w), (Numbers{24, 120, 1, 12, 3}));
  EXPECT_EQ(stridesOf(nhwc.y), (Numbers{480, 5, 1, 80, 10}));
  EXPECT_EQ(stridesOf(nchw.x), (Numbers{462, 231, 77, 11, 1}));
  EXPECT_EQ(stridesOf(nchw.w), (Numbers{24, 120, 8, 4, 1}));
  EXPECT_EQ(convOf(conv + "--layout NHWGC"), nhwc);

  ConvProblem mixed = convOf(conv + "--layout gnhwc --filter-layout kyxgc "
                                    "--out-layout 1000,1,2,100,10");
  EXPECT_EQ(stridesOf(mixed.x), (Numbers{231, 462, 1, 33, 3}));
  EXPECT_EQ(stridesOf(mixed.w), (Numbers{48, 3, 1, 24, 6}));
  EXPECT_EQ(stridesOf(mixed.y), (Numbers{1000, 1, 2, 100, 10}));
}

TEST(Syntax, TransposedConvolutionIsADataGradient) {
  std::string conv = "conv --c 4 --k 6 --input 5 --filter 3 --stride 2 --pad 1 "
                     "--transposed ";
  EXPECT_EQ(restated(conv + "--output-pad 1 --in-layout nchw"),
            "conv --n 1 --c 6 --k 4 --input 10 --filter 3 --stride 2 --pad 1 "
            "--dir bwd-data --out-layout nchw --type f16");
  ConvProblem wide = convOf(conv + "--output-pad 5 --dir bwd-data");
  EXPECT_EQ(wide.direction, ConvDirection::Forward);
  EXPECT_EQ(wide.input, Numbers{14});
  EXPECT_EQ(wide.output(), Numbers{5});
}

TEST(Syntax, KernelFlagsReadBack) {
  EXPECT_EQ(restated("gemm --m 0 --n 1 --k 0 --split-k 4 --max-workspace 2MiB "
                     "--schedule 'a b'"),
            "gemm --m 0 --n 1 --k 0 --type f16 --split-k 4 --max-workspace "
            "2097152 --schedule 'a b'");
}

TEST(Operands, AnEpilogueAddsItsInputsBeforeTheOutput) {
  auto spans = [](const std::string &line) {
    std::string text;
    for (const Operand &operand : operandsOf(problemOf(line)))
      text += concat(operand.name, ":", operand.span(), "x",
                     toString(operand.type), " ");
    return text;
  };
  EXPECT_EQ(
      spans("gemm --m 2 --n 3 --k 5 --ldd 4 --beta 1 --alpha-vec --scale-a "
            "vector --scale-b scalar --scale-c --scale-d --bias "
            "--residual --activation relu --gradient"),
      "a:10xf16 b:15xf16 c:6xf16 alpha_vec:3xf32 scale_a:2xf32 "
      "scale_b:1xf32 scale_c:1xf32 scale_d:1xf32 bias:3xf32 "
      "residual:7xf16 aux:7xf16 d:7xf16 ");
  EXPECT_EQ(spans("conv --c 4 --k 6 --groups 2 --input 1 --filter 1 --dir "
                  "bwd-data --out-type f64 --bias"),
            "y:6xf16 w:12xf16 bias:4xf64 x:4xf64 ");
}

TEST(Validate, GemmRefusalsNameTheCause) {
  expectRefusals(
      "gemm --m 4 --n 6 --k 8",
      {{"--m -1", "m must be at least 0"},
       {"--k 1x", "--k takes a whole number"},
       {"--n 99999999999999999999", "overflows 64 bits"},
       {"--m 4294967296 --k 4294967296", "a is too large"},
       {"--batch 70368744177664 --stride-a 0 --stride-b 0", "too large"},
       {"--lda 70368744177664", "a is too large"},
       {"--lda 7", "lda = 7 is less than the 8"},
       {"--trans-b --ldb 6", "ldb = 6 is less than the 8"},
       {"--batch 2 --stride-d 23", "d overlaps itself"},
       {"--batch 2 --stride-d 0", "d overlaps itself"},
       {"--beta 1 --in-place --ldc 9", "--in-place needs"},
       {"--alpha nan", "alpha must be finite"},
       {"--beta 1e300", "outside the range of f32"},
       {"--type f8", "--type 'f8' is not supported"},
       {"--type i32", "only an output type"},
       {"--out-type i8", "needs integer inputs"},
       {"--align 24", "power of two"},
       {"--max-workspace lots", "takes bytes"},
       {"--pad 1", "gemm has no flag '--pad'"},
       {"--activation tanh", "--activation takes one of none, relu, gelu"},
       {"--scale-a block", "--scale-a takes one of none, scalar, vector"},
       {"--scale-c", "scale_c needs a GEMM whose beta is not 0"},
       {"--gradient", "a gradient needs the activation relu or gelu"},
       {"--gradient --activation gelu-erf", "relu or gelu, not gelu-erf"},
       {"--activation clamp", "need each other"},
       {"--clamp 0,6", "need each other"},
       {"--activation clamp --clamp 6", "--clamp takes two numbers"},
       {"--activation clamp --clamp 6,0", "low bound 6 is above"},
       {"--activation clamp --clamp nan,0", "low bound must be finite"},
       {"--activation clamp --clamp 0,1e300", "outside the range of f32"},
       {"--activation swish --type f64", "swish is not supported where"},
       {"--activation gelu --out-type f64", "gelu is not supported where"},
       {"--alpha", "needs a value"}});
  EXPECT_EQ(restated("gemm --m 4 --n 6"), "error: --k is required");
}

TEST(Validate, ConvRefusalsNameTheCause) {
  expectRefusals(
      "conv --n 2 --c 4 --k 6 --input 8x8 --filter 3x3",
      {{"--groups 4", "must divide both"},
       {"--groups 0", "groups must be at least 1"},
       {"--dilation 4", "the filter does not fit"},
       {"--pad -3", "the filter does not fit"},
       {"--stride 0", "stride must be at least 1"},
       {"--filter 3", "filter has 1 dimensions, but input has 2"},
       {"--input 2x2x2x2", "one to three spatial dimensions"},
       {"--input 8x", "such as 3 or 3x3"},
       {"--input 4294967296x4294967296", "x is too large"},
       {"--pad 9223372036854775807", "too large"},
       {"--filter 4294967296x1 --dilation 4294967296", "overflows"},
       {"--transposed --stride 70368744177664", "too large"},
       {"--transposed --pad 9", "output must be at least 1"},
       {"--output-pad 1", "needs --transposed"},
       {"--scale-a vector", "scale_a cannot be a vector"},
       {"--dir bwd-weight --bias", "bias runs along"},
       {"--dir bwd-weight --alpha-vec", "alpha_vec runs along"},
       {"--dir bwd-weight --scale-b vector", "scale_b runs along"},
       {"--dir up", "--dir takes"},
       {"--layout nhw", "unknown layout"},
       {"--in-layout 1,2", "has 2 strides and needs 5"},
       {"--in-layout 1,1,-1,1,1", "negative stride"},
       {"--out-layout 216,0,1,36,5", "y overlaps itself"},
       {"--dir bwd-data --in-layout 0,0,1,32,4", "x overlaps itself"}});
}

TEST(Validate, InputsMayOverlapAndOutputsMayInterleave) {
  EXPECT_NO_THROW(problemOf("gemm --m 4 --n 6 --k 8 --batch 3 --stride-a 1 "
                            "--stride-b 0 --ldd 18 --stride-d 6"));
}

TEST(Miopen, LinesAreRestated) {
  for (const auto &[line, expected] : Pairs{
           {"MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver "
            "convbfp16 -n 2 -c 8 -H 9 -W 7 -k 4 -y 3 -x 1 -p 1 -q 2 -u 2 -v 1 "
            "-l 1 -j 3 --in_layout NHWC --out_layout NHWC -m conv -g 2 -F 4 -t "
            "1",
            "conv --n 2 --c 8 --k 4 --input 9x7 --filter 3x1 --stride 2x1 "
            "--dilation 1x3 --pad 1x2 --groups 2 --dir bwd-weight "
            "--filter-layout nchw --type bf16"},
           {"MIOpenDriver convint8 --spatial_dim 3 --in_d 5 -@ 2",
            "conv --n 100 --c 3 --k 32 --input 5x32x32 --filter 2x3x3 --layout "
            "nchw --type i8"},
           {"convfp16 -n 1 -c 8 -H 4 -W 4 -k 2 -p 1 -q 1 -u 2 -v 2 -Y 1 -m "
            "trans -F 1",
            "conv --n 1 --c 2 --k 8 --input 8x7 --filter 3x3 --stride 2 --pad "
            "1 --dir bwd-data --layout nchw --type f16"},
           {"MIOpenDriver conv -H 8 -W 9 -y 5 -x 5 -u 2 -v 2 -z same -M 0 -F 1",
            "conv --n 100 --c 3 --k 32 --input 8x9 --filter 5x5 --stride 2 "
            "--pad 1x2 --layout nchw --type tf32"}})
    EXPECT_EQ(restated(line), expected);
  EXPECT_EQ(readCommand(splitWords("MIOpenDriver conv")).size(), 3U);
  expectRefusals("MIOpenDriver", {{"convfp8", "'convfp8' is not supported"},
                                  {"conv -b 1", "--bias"},
                                  {"conv -r 1", "--pad_val"},
                                  {"conv -Z 1 -L 4", "--tensor_vect"},
                                  {"conv -U fp8", "--in_cast_type"},
                                  {"conv -F 8", "--forw"},
                                  {"conv --new 1", "no flag '--new'"}});
}

TEST(Hipblaslt, ColumnMajorBecomesRowMajor) {
  for (const auto &[words, expected] : Pairs{
           {"-m 3 -n 5 -k 7 --transA T --lda 9 --ldb 1 --stride_a 0 "
            "--bias_type f32_r --scaleA 0 --activation_type none",
            "--m 5 --n 3 --k 7 --trans-b --ldb 9 --type f16"},
           {"-r s --compute_type xf32_r --transB T --alpha 2.000000 --beta 1 "
            "--c_equal_d --ldc 130",
            "--m 128 --n 128 --k 128 --trans-a --ldd 130 --alpha 2 --beta 1 "
            "--in-place --type tf32"},
           {"--bias_vector --bias_source d --scaleA v --scaleB 1 --scaleC "
            "--scaleD --scaleAlpha_vector --activation_type gelu",
            "--m 128 --n 128 --k 128 --alpha-vec --scale-a scalar --scale-b "
            "vector --bias --activation gelu --scale-d --type f16"},
           {"--beta 1 --scaleC 1 --scaleD 0 --activation_type clamp "
            "--activation_arg1 -1",
            "--m 128 --n 128 --k 128 --beta 1 --scale-c --activation clamp "
            "--clamp -1,inf --type f16"},
           {"--gradient --use_e --lde 128 --activation_type relu",
            "--m 128 --n 128 --k 128 --activation relu --gradient --type f16"},
           {"-m 2 -n 2 -k 2 --batch_count 3 --stride_a 0 --stride_d 8",
            "--m 2 --n 2 --k 2 --batch 3 --stride-d 8 --type f16"},
           {"-m 2 -n 2 -k 2 --batch_count 3 --stride_a 0 --any_stride -r i8_r "
            "--c_type i32_r --d_type i32_r --compute_type i32_r",
            "--m 2 --n 2 --k 2 --batch 3 --stride-b 0 --type i8"}})
    EXPECT_EQ(restated("hipblaslt-bench " + words), "gemm " + expected);
  expectRefusals("hipblaslt-bench",
                 {{"--a_type f8_r --b_type bf8_r", "--a_type 'f8_r'"},
                  {"--b_type bf16_r", "--a_type and --b_type differ"},
                  {"--scaleA 3", "--scaleA"},
                  {"--bias_vector --gradient", "a bias gradient"},
                  {"--use_e", "--use_e is supported only with --gradient"},
                  {"--gradient --activation_type gelu --lde 200", "--lde"},
                  {"--activation_type relu --activation_arg1 1", "_arg1"},
                  {"--activation_type sigmoid", "--activation_type"},
                  {"-r s --compute_type f32_bf16_r", "--compute_type"},
                  {"-r s --compute_input_typeA f16_r", "--compute_input_typeA"},
                  {"--grouped_gemm", "--grouped_gemm"}});
}

TEST(Log, SkipsOtherLinesAndKeepsBadOnes) {
  std::string log =
      "# gemm --m 9\r\nepoch 1\r\ngemm --m 1 \\\r\n --n 2 --k 3\r\n"
      "hipblaslt-bench --amaxD\r\nrocblas-bench -f gemm\r\n";
  EXPECT_EQ(outcomeOf([&] { return readLog(log, "f"); }),
            "gemm --m 1 --n 2 --k 3 --type f16\n"
            "f:5: hipblaslt-bench's --amaxD is not supported\n"
            "f:6: the command lines of rocblas-bench are not supported");
  EXPECT_THROW(readLog("epoch 1\n", "f"), Error);
}

std::string listed(const std::string &csv) {
  return outcomeOf([&] { return readShapeList(csv, "f", {}); });
}

TEST(ShapeList, ReadsWhatSpreadsheetsSave) {
  std::string utf16 = "\xff\xfe";
  for (char letter : std::string("m\tn\tk\ttrans_b\r\n1024\t2\t3\t1\r\n"))
    utf16 += {letter, 0};
  for (const std::string &csv : std::vector<std::string>{
           "name,m,n,k,trans_b\nx,1024,2,3,1\nTotal,1024,2,3,1", utf16,
           "\xef\xbb\xbfK;Trans B; N ;M\r3;TRUE;2,0;1.024\r",
           "Our shapes\n,,,\nm,n,k,trans_b,,\n\n\"1,024\",2.0,3E+00,yes,,\n",
           "sep=;\nm;n;k;transB;notes\n1 024;2;3;1;\"a;\n\"\"b\"\"\"\n"})
    EXPECT_EQ(listed(csv), "gemm --m 1024 --n 2 --k 3 --trans-b --type f16")
        << csv;
  EXPECT_EQ(readShapeList("name,m,n,k\ncaf\xe9,1,1,1", "f", {})[0].problem.name,
            "café");
}

TEST(ShapeList, ConvColumnsGiveTheRank) {
  EXPECT_EQ(listed("c,k,d,h,w,t,r,s,pad_left,pad_right,stride_d,type\n"
                   "2,4,,,9,,,3,1,0,,bf16\n"
                   "2,4,5,6,7,1,2,3,0,0,2,\n"
                   "2,4,,6,7,,2,3,0,0,2,\n"),
            "conv --n 1 --c 2 --k 4 --input 9 --filter 3 --pad 1 --pad-end 0 "
            "--type bf16\n"
            "conv --n 1 --c 2 --k 4 --input 5x6x7 --filter 1x2x3 --stride "
            "2x1x1 --type f16\n"
            "f:4: column stride-d needs a value in column d");
}

TEST(ShapeList, ABadRowNamesItsLineAndStopsNothing) {
  EXPECT_EQ(listed("m,n,k\n1,x,3\n1,2\n\"1,000\",2,3\n1.5,2,3\n1,2,3\n\"1,2,3"),
            "f:2: column n: 'x' is not a whole number\n"
            "f:3: the row has 2 cells, and the header has 3\n"
            "f:4: column m: '1,000' could be 1 or 1000; write it with digits "
            "alone\n"
            "f:5: column m: '1.5' is not a whole number\n"
            "gemm --m 1 --n 2 --k 3 --type f16\n"
            "f:7: a quote is not closed");
  EXPECT_TRUE(listed("m,n,k,trans\n1,1,1,1")
                  .starts_with("error: f:1: a gemm has no column 'trans'"));
  EXPECT_TRUE(listed("1,2,3").starts_with("error: f has no header row"));
}

TEST(Suites, EveryRowIsValidInEveryDirection) {
  Flags flags;
  flags.set("dir", "fwd,bwd-data,bwd-weight");
  for (const std::string &name : suiteNames())
    for (const Request &request : readSuite(name, flags))
      EXPECT_EQ(request.refusal, "");
  EXPECT_EQ(readSuite("ck-resnet50", flags).size(), 60U);
  EXPECT_THROW(readSuite("resnet", flags), Error);
}

TEST(Suites, ModelsHaveTheirPublishedWorkAtAnyBatch) {
  for (auto [model, gigaMacs] : {std::pair("resnet50-v1.5", 4.089),
                                 {"inception", 1.593},
                                 {"bert-large", 123.21}}) {
    Flags flags;
    flags.set("batch", "16");
    double total = 0;
    for (const Request &request : readSuite(model, flags))
      total += request.problem.count * multiplyAddsOf(request.problem);
    EXPECT_NEAR(total / 16e9, gigaMacs, gigaMacs * 5e-4) << model;
  }
}

TEST(RandomProblems, ReadBackAndCoverTheSpace) {
  std::string all;
  std::set<size_t> ranks;
  for (uint64_t index = 0; index < 3000; ++index) {
    Random random(1, index);
    Request request = randomRequest(random);
    std::string text = toString(request);
    ASSERT_TRUE(problemOf(text) == request.problem) << text;
    ranks.insert(operandsOf(request.problem)[0].axes.size());
    all += text + " ";
  }
  EXPECT_EQ(ranks, (std::set<size_t>{3, 4, 5, 6}));
  for (const char *feature : {"--k 0 ",
                              "--n 0 ",
                              "--k 257 ",
                              "--in-place",
                              "--stride-b 0 ",
                              "tf32",
                              "--out-type i8",
                              "bwd-weight",
                              "gnhwc",
                              "--flip",
                              "--pad -1",
                              "--align 1 ",
                              "--split-k",
                              "--max-workspace 0",
                              "--bias",
                              "--scale-c",
                              "--scale-a vector",
                              "--gradient",
                              "gelu-erf",
                              "--clamp -inf,"})
    EXPECT_NE(all.find(feature), std::string::npos) << feature;
}

} // namespace
