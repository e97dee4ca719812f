#include "Outcomes.h"

#include "gemcut/Harness/Readers/Csv.h"

using namespace gemcut;

namespace {

std::string toUtf16(const std::string &text, bool bigEndian) {
  std::string wide;
  for (char letter : text)
    wide += bigEndian ? std::string{0, letter} : std::string{letter, 0};
  return wide;
}

TEST(Log, SkipsOtherLinesKeepsBadOnesAndMergesRepeats) {
  EXPECT_EQ(
      logged(
          "# gemm --m 9\r\n"
          "-- Building hipblaslt-bench and MIOpenDriver\r\n"
          "gemm --m 1 \\\r\n --n 2 --k 3\r\n"
          "hipblaslt-bench --swizzleA\r\n"
          "MIOpen(HIP): Command [LogCmdBNorm] ./bin/MIOpenDriver bnorm -n 1\n"
          "it's 12:01 \x1b[1mhipblaslt-bench\x1b[0m -m 2 -n 1 -k 3 2>&1 | tee "
          "x\n"
          " 5%|# |\r 9%|##|\"C:\\bin\\hipblaslt-bench.exe\" -k 3 -n 1 -m 2; "
          "ls\n"
          "hipblaslt-bench --swizzleA\n"
          "convergence -k 3\n"
          "gfx942\t304\t-t f16 -transA false -transB false -m 1 -n 2 -k "
          "3\tv2:1"),
      "line_3 x4 gemm --m 1 --n 2 --k 3 --type f16\n"
      "line_5 x2 f:5: hipblaslt-bench's --swizzleA is not supported (2 "
      "lines)\n");
  EXPECT_THROW(readText("epoch 1\n"), Error);
  EXPECT_EQ(logged("convfp8'x -y' word -n 1 -c 1 -H 1 -W 1 -k 1 -y 1 -x 1"),
            "line_1 x1 f:1: MIOpenDriver has no flag 'word'\n");
}

TEST(Log, ReadsTheSameWhereverItsBlocksEnd) {
  for (const char *end : {"\n", "\r\n", "\r", "\r\r\n"})
    for (size_t shift = 0; shift < 24; shift += 1) {
      std::string log = std::string(65536 - 30 + shift, 'x') + end;
      for (int i = 0; i < 2; ++i)
        log += concat("amax --m 1 \\", end, " --n 2", end);
      log += "amax --m 3 --n 4";
      for (const std::string &bytes :
           {log, shift % 8 ? log : toUtf16(log, shift == 8)})
        ASSERT_EQ(logged(bytes), "line_2 x2 amax --m 1 --n 2 --type f16\n"
                                 "line_6 x1 amax --m 3 --n 4 --type f16\n")
            << shift;
    }
}

TEST(Log, ALineHasALimit) {
  std::string command = "\namax --m 1 --n 2\n";
  EXPECT_EQ(readText(std::string(mostLineBytes, 'x') + command).size(), 1U);
  EXPECT_EQ(outcomeOf([&] {
              return readText(command + std::string(mostLineBytes + 1, 'x'));
            }),
            "error: f:3: the line is longer than the limit of 1048576 bytes");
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
           "```csv\nm,n,k,trans_b\n1024,2,3,1\n```\n",
           "sep=;\nm;n;k;transB;notes\n1 024;2;3;1;\"a;\n\"\"b\"\"\"\n"})
    EXPECT_EQ(listed(csv), "gemm --m 1024 --n 2 --k 3 --trans-b --type f16")
        << csv;
  EXPECT_EQ(readShapeList("name,m,n,k\ncaf\xe9,1,1,1", "f", {})[0].problem.name,
            "café");
}

TEST(Text, EachEncodingKeepsItsLetters) {
  using namespace std::string_literals;
  for (const auto &[bytes, text] :
       Pairs{{"\xef\xbb\xbfgr\xc3\xb6\xc3\x9f\r\n", "größ\n"},
             {"gr\xf6\xdf\xa0\xf1", "größ ñ"},
             {"\xe5\xb1\x82\n\xf6\n", "层\nö\n"},
             {"\xff\xfe\x42\x5c\x3d\xd8\x00\xde"s, "层😀"},
             {"\xfe\xff\x5c\x42\xd8\x3d\xde\x00\x00"s, "层😀"},
             {"", ""}})
    EXPECT_EQ(decodeText(bytes), text);
  EXPECT_THROW(decodeText("\xff\xfe\x00\xde"s), Error);
}

TEST(Text, ABlockMayEndInsideACharacter) {
  using namespace std::string_literals;
  EXPECT_EQ(logged(toUtf16(std::string(32767, 'x'), false) +
                   "\x3d\xd8\x00\xde"s + toUtf16("\namax --m 1 --n 2", false)),
            "line_2 x1 amax --m 1 --n 2 --type f16\n");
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

TEST(ShapeList, ACellMayHoldAWholeLine) {
  Flags flags;
  flags.set("batch", "2");
  flags.set("type", "bf16");
  flags.set("bias");
  EXPECT_EQ(outcomeOf([&] {
              return readShapeList("m,n,k,cast_a,amax\n1,2,3,e4m3,yes\n"
                                   "name,problem\n"
                                   "a,\"gemm --ragged 1,0 --n 1 --k 1\"\n"
                                   "b,amax --m 3 --n 4\n"
                                   "c,khatri-rao --rows 3 --cols 2\n"
                                   "d,\"grouped-gemm --m 1,2 --n 1 --k 1\"\n",
                                   "f", flags);
            }),
            "gemm --m 2 --n 2 --k 3 --cast-a e4m3 --bias --amax --type bf16\n"
            "gemm --m 2 --n 1 --k 1 --ragged 2,0 --bias --type bf16\n"
            "amax --m 6 --n 4 --type bf16\n"
            "khatri-rao --rows 3 --cols 2 --type bf16\n"
            "grouped-gemm --m 2,4 --n 1 --k 1 --bias --type bf16");
}

TEST(ShapeList, ACellMayHoldAnotherToolsLine) {
  EXPECT_EQ(listed("name,problem\na,hipblaslt-bench -m 2 -n 1 -k 3\nb,gem"),
            "gemm --m 1 --n 2 --k 3 --type f16\n"
            "f:3: unknown operation 'gem' (did you mean 'gemm'?); the "
            "operations are gemm, conv, grouped-gemm, layer-norm, amax, "
            "khatri-rao, attention");
}

TEST(ShapeList, IsFoundInALog) {
  EXPECT_EQ(logged(toUtf16("Layers\r\nm\tn\tk\r\n1\t2\t3\r\n", false)),
            "line_3 x1 gemm --m 1 --n 2 --k 3 --type f16\n");
  EXPECT_EQ(logged("m,n,k\n1,2,3\namax --m 1 --n 2\n"),
            "line_2 x1 gemm --m 1 --n 2 --k 3 --type f16\n"
            "line_3 x1 amax --m 1 --n 2 --type f16\n");
}

TEST(ShapeList, OfCommandsKeepsItsNamesAndCountsInALog) {
  for (const char *list :
       {"Layers\nName\tCount\tProblem\nfc\t7\tgemm --m 1 --n 2 --k 3\n",
        "name,count,problem\nfc,7,hipblaslt-bench -m 2 -n 1 -k 3\n"})
    EXPECT_EQ(logged(list), "fc x7 gemm --m 1 --n 2 --k 3 --type f16\n");
}

TEST(ShapeList, AWorkbookIsNamed) {
  EXPECT_EQ(listed("PK\3\4xl"),
            "error: f is a workbook; save its sheet as CSV");
}

TEST(Csv, CellsStayTextAndReadBack) {
  std::vector<std::string> cells = {"=1+1",    "@x",  "-2",
                                    "a,\"b\"", "c;d", "it's"};
  std::string line = csvLine(cells);
  EXPECT_EQ(line, R"('=1+1,'@x,'-2,"a,""b""","c;d",it's)"
                  "\n");
  CsvRow row;
  ASSERT_TRUE(CsvReader(line, ',').read(row));
  EXPECT_EQ(row.cells, cells);
  EXPECT_EQ(csvLine(std::array<std::string, 2>{"\t +x", "a\nb"}),
            "'+x,a\\x0ab\n");
}

TEST(Suites, TheSamplesUseEveryFusedTermAndOperation) {
  std::string all;
  for (const Request &request : readSuite("hipblaslt-samples", {}))
    all += concat(" ", toString(request), " ");
  using enum ProblemFlag::Scope;
  for (const ProblemFlag &flag : problemFlags())
    // hipBLASLt has no zero points, and no constants.
    if ((flag.scope == Prologue || flag.scope == Fused) &&
        !flag.name.starts_with("zero-") && flag.name != "constant-b") {
      EXPECT_NE(all.find(concat(" --", flag.name, " ")), std::string::npos)
          << flag.name;
    }
  for (std::string_view operation : operationNames)
    EXPECT_EQ(all.find(concat(" ", operation, " ")) == std::string::npos,
              operation == "attention");
}

TEST(Suites, EveryRowIsValidInEveryDirection) {
  Flags flags;
  flags.set("dir", "fwd,bwd-data,bwd-weight");
  // A fused convolution has no weight gradient.
  std::map<std::string, Flags> others = {{"hipblaslt-samples", {}}};
  others["attention"].set("dir", "fwd,bwd");
  for (const std::string &name : suiteNames())
    for (const Request &request :
         readSuite(name, others.contains(name) ? others[name] : flags))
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

} // namespace
