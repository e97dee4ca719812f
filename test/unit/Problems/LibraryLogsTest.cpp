// Profiles, traces, tuning files and tables, as the libraries write them.

#include "Outcomes.h"

#include <gmock/gmock.h>

using namespace gemcut;
using testing::HasSubstr;

namespace {

/// Each log of `cases`, behind `lead`, gives one row that holds its pair.
void expectOneRow(const std::string &lead, const Pairs &cases) {
  for (const auto &[log, part] : cases) {
    EXPECT_EQ(readText(lead + log).size(), 1U) << log;
    EXPECT_THAT(logged(lead + log), HasSubstr(part));
  }
}

std::string onTarget(const std::string &log, std::string_view target) {
  return toString(forTarget(readText(log).at(0), target));
}

TEST(NativeFp8, IsFnuzOnGfx942Alone) {
  for (const auto &[line, expected] :
       Pairs{{"hipblaslt-bench -r f8_r --b_type bf8_r",
              "--type e5m2@ --type-b e4m3@ --out-type e4m3@"},
             {"hipblaslt-bench --compute_input_typeA f8_r --use_e --aux_type "
              "bf8_r",
              "--cast-b e4m3@ --aux --aux-type e5m2@ --type f16"},
             {"- { function: matmul, M: 1, N: 1, K: 1, a_type: f8_r, b_type: "
              "f8_r }",
              "--type e4m3@"},
             {"m,n,k,a_type,b_type,hipblaslt-Gflops\n1,1,1,bf8_r,bf8_r,9",
              "--type e5m2@"},
             {"name,problem\nx,hipblaslt-bench -r f8_r", "--out-type e4m3@"},
             {"ckProfiler gemm_universal 7 0 1 1 0 1 3 5 7 -1 -1 -1 1",
              "--type e4m3@ --out-type bf16 --split-k 1"},
             {"-t fp8_bf8 -transA false -transB false -m 1 -n 1 -k 1",
              "--type e4m3@ --type-b e5m2@ --out-type f32"}})
    for (std::string_view target : {"gfx942", "gfx950", "gfx1201", "sm_90"}) {
      std::vector<std::string_view> parts = splitAt(expected, "@");
      std::string ending =
          joinWords(std::vector<std::string>(parts.begin(), parts.end()),
                    target == "gfx942" ? "fnuz" : "");
      EXPECT_THAT(onTarget(line, target), testing::EndsWith(ending));
    }
}

TEST(NativeFp8, ANamedEncodingStays) {
  for (const char *line :
       {"gemm --m 1 --n 1 --k 1 --type fp8",
        "-t f8E4M3FN -transA false -transB false -m 1 -n 1 -k 1",
        "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_Half_TN,tn_1_1_1",
        "hipblaslt-bench -r f8_fnuz_r"})
    EXPECT_EQ(onTarget(line, "gfx942"), onTarget(line, "gfx950"));
  EXPECT_EQ(readText("gemm --m 1 --n 1 --k 1 --type fp8\nhipblaslt-bench -m 1 "
                     "-n 1 -k 1 --a_type f8_r --b_type f8_r")
                .size(),
            2U);
}

TEST(HalfCompute, IsReadWithANote) {
  for (const char *line :
       {"rocblas-bench -f gemm_ex -r h --compute_type f16_r",
        "rocblas-bench -f gemm -r f16_r",
        "hipblaslt-bench --compute_type f16_r --scale_type f16_r"}) {
    EXPECT_EQ(restated(line), "gemm --m 128 --n 128 --k 128 --type f16");
    EXPECT_THAT(notesOf(line), HasSubstr("accumulates in f32"));
  }
  EXPECT_THAT(notesOf("hipblaslt-bench --scale_type f16_r"),
              HasSubstr("scales are f32"));
  EXPECT_EQ(notesOf("rocblas-bench -f gemm_ex -r h --compute_type s"), "");
}

TEST(NewerFlags, AreRead) {
  expectRestated(
      "", "gemm ",
      {{"hipblaslt-bench -m 2 -n 3 -k 4 --scaleA --bias_stride 2 --scaleB",
        "--m 3 --n 2 --k 4 --scale-a scalar --scale-b scalar --type f16"},
       {"ckProfiler gemm 1 0 1 1 0 1 3 5 7 -1 -1 -1 --instance 4",
        "--m 3 --n 5 --k 7 --type f16"},
       {"-t f16 -transA false -transB true -transO false -g 2 -m 3 -n 5 -k 7 "
        "-supportsSplitK true",
        "--m 3 --n 5 --k 7 --batch 2 --trans-b --type f16"},
       {"-t fp8_bf8 -transA true -transB false -transO true -m 3 -n 5 -k 7",
        "--m 5 --n 3 --k 7 --trans-a --type e5m2 --type-b e4m3 --out-type f32"},
       {"-t f4E2M1FN -out_datatype f32 -transA false -transB true -scaledGemm "
        "-scale_a_dtype f8E8M0FNU -scale_b_dtype f8E8M0FNU -g 1 -m 8 -n 4 -k "
        "64",
        "--m 8 --n 4 --k 64 --trans-b --block-scale-a --block-scale-b --type "
        "fp4 --out-type f32"}});
  std::string conv = "convbfp16 -F 1 -f GNC01 -I NGC01 -O NGC01 -n 1 -c 2 -H 8 "
                     "-W 8 -k 4 -y 3 -x 3 -g 1";
  EXPECT_EQ(restated(conv + " -supportsSplitK false"), restated(conv));
  expectRefusals("-t fp8 -m 8 -n 8 -k 64",
                 {{"-scaledGemm -scale_b_dtype f32", "-scale_b_dtype 'f32'"},
                  {"-scaledGemm -quantBlockSize 16", "-quantBlockSize '16'"},
                  {"-outputFusions=relu", "outputFusions"}});
}

TEST(YamlProfile, OfHipblasltCountsItsCalls) {
  std::string entry =
      "- { function: matmul, M: 24, N: 8, K: 16, lda: 16, ldb: 16, ldc: 24, "
      "ldd: 24, stride_a: 0, stride_b: 128, stride_c: 192, stride_d: 192, "
      "alpha: 1.000000, alphai: 0.000000, beta: 0.000000, transA: T, transB: "
      "N, batch_count: 2, batch_mode: 0, scaleA: 0, scaleB: 0, swizzleA: "
      "false, device_scalar_alpha: false, gradient: false, bias_vector: true, "
      "bias_source: d, a_type: bf16_r, b_type: bf16_r, c_type: bf16_r, d_type: "
      "bf16_r, scale_type: f32_r, bias_type: bf16_r, compute_type: c_f32_r, "
      "activation_type: relu, algo_method: 2, solution_Name: Cijk_Alik, "
      "call_count: 21 }\n";
  EXPECT_EQ(logged(entry + "loss 0.3\n[rank1]: " + entry),
            "line_1 x42 gemm --m 8 --n 24 --k 16 --batch 2 --trans-b "
            "--stride-b 0 --bias --bias-type bf16 --activation relu --type "
            "bf16\n");
}

TEST(YamlProfile, OfRocblasNamesItsFunction) {
  std::string sizes = ", transA: 'N', transB: \"T\", M: 3, N: 5, K: 7";
  expectRestated(
      "- { rocblas_function: ", "gemm --m 5 --n 3 --k 7 ",
      {{"rocblas_dgemm_64, atomics_mode: atomics_allowed" + sizes + " }",
        "--trans-a --type f64"},
       {"gemm_ex" + sizes + " }", "--trans-a --type f32"},
       {"rocblas_hgemm_strided_batched, batch_count: 2" + sizes + " }",
        "--batch 2 --trans-a --type f16"},
       {"rocblas_gemm_strided_batched_ex, a_type: i8_r, b_type: i8_r, c_type: "
        "i32_r, d_type: i32_r, compute_type: i32_r, lda: 4, stride_a: 0, "
        "batch_count: 2, flags: use_cu_efficiency" +
            sizes + " }",
        "--batch 2 --trans-a --ldb 4 --stride-b 0 --type i8"}});
  expectOneRow(
      "- { rocblas_function: \"rocblas_saxpy\", N: 3, call_count: 1 }\n"
      "- { rocblas_function: ",
      {{"\"rocblas_sgemm\"" + sizes + ", call_count: 6 }", "x6 gemm --m 5"},
       {"\"rocblas_cgemm\"" + sizes + " }", "'c' is not supported"},
       {"rocblas_hgemm, flags: fp16_alt_impl_round" + sizes + " }",
        "--keep-subnormals"},
       {"rocblas_gemm_ex, flags: stochastic_rounding" + sizes + " }",
        "'stochastic_rounding'"},
       {"rocblas_gemm_ext2, row_stride_a: 1" + sizes + " }", "row_stride_a"}});
}

TEST(YamlProfile, MayBeLaidOutInAnyStyle) {
  for (const char *log :
       {"- {K: 3, M: 2, N: 1, call_count: 4,\n  function: matmul}\n",
        "- K: 3\n  M: 2 # rows\n  N: 1\n  function: 'matmul'\n  call_count: 4",
        "[{\"function\": \"matmul\", \"M\": 2, \"N\": 1, \"K\": 3, "
        "\"call_count\": 3}, {function: matmul, M: 2, N: 1, K: 3}]"})
    EXPECT_EQ(logged(log), "line_1 x4 gemm --m 1 --n 2 --k 3 --type f16\n");
}

TEST(YamlProfile, ABadEntryIsRefusedByItsCause) {
  expectOneRow("- { function: matmul, M: 2, N: 1",
               {{", K: 3", "f:1: the profile's entry is not read"},
                {" }", "field K is missing"},
                {", K: [3, 4] }", "a single value"},
                {", K: " + std::string(100000, '['), "is not read"},
                {", K: 3, M: 4 }", "'M' appears twice"},
                {", K: 3, sparse: true }", "field 'sparse'"},
                {", K: 3, swizzleA: true }", "--swizzleA"},
                {", K: 3, call_count: -1 }", "count"}});
}

TEST(TunableOp, KeysAreColumnMajor) {
  expectRestated(
      "", "gemm --m 8 --n 24 --k 16 ",
      {{"GemmTunableOp_BFloat16_TN,tn_24_8_16_ld_16_20_24,Default,0.01",
        "--trans-b --lda 20 --type bf16"},
       {"GemmTunableOp_float_NT,nt_24_8_16", "--trans-a --type f32"},
       {"finding fastest for GemmTunableOp_tf32_NN(nn_24_8_16) out of 3",
        "--type tf32"},
       {"GemmAndBiasTunableOp_Half_TN,tn_24_8_16_ld_16_16_24,Default,0.01,"
        "BLAS_PARAMS: - { function: matmul, M: 24, activation: GELU }",
        "--trans-b --bias --bias-type f16 --activation gelu --type f16"},
       {"GemmStridedBatchedTunableOp_double_NN;nn_24_8_16_B_6_ld_24_16_24",
        "--batch 6 --type f64"},
       {"ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_BFloat16_TN,tn_24_8_"
        "16_ld_16_16_24_rw_1_bias_None",
        "--trans-b --scale-a vector --scale-b vector --type e4m3 --out-type "
        "bf16"},
       {"ScaledGemmTunableOp_Float8_e4m3fnuz_Float8_e5m2fnuz_Half_TN,tn_24_8_"
        "16_ld_16_16_24_rw_0_bias_Half",
        "--trans-b --scale-a scalar --scale-b scalar --bias --bias-type f16 "
        "--type e5m2fnuz --type-b e4m3fnuz"}});
  expectRefusals("", {{"GemmTunableOp_c10::complex<float>_NN,nn_1_1_1", "type"},
                      {"GemmTunableOp_Half_NN,nn_1_1", "cut short"},
                      {"GemmTunableOp_Half_NN", "cut short"},
                      {"GemmTunableOp_Half_NN,nn_1_1_1_x_2", "part 'x'"}});
}

TEST(TunableOp, ItsCsvFileIsALog) {
  std::string file = "Validator,PT_VERSION,2.9.1\n"
                     "GemmTunableOp_Half_NN,nn_2_1_3,Default,0.1\n";
  ProblemFile read = readCsvFile(file, "f", {});
  EXPECT_FALSE(read.isShapeList);
  EXPECT_EQ(toString(read.requests.at(0)), "gemm --m 1 --n 2 --k 3 --type f16");
  EXPECT_THAT(readShapeList(file + "m,n,k\n1,1,1\n", "f", {}).at(0).refusal,
              HasSubstr("f:2: a GEMM stands above the header"));
}

const std::string rocblasTable =
    "transA,transB,M,N,K,alpha,lda,beta,ldb,ldc,rocblas-Gflops,us\n"
    "T,N,24,8,16,1,16,0,16,24,70.1,7.5\n";

TEST(ResultTable, IsColumnMajor) {
  for (const std::string &table : std::vector<std::string>{
           rocblasTable + "with 48.3 GB memory, max. SCLK 1760 MHz, 11.0\n",
           "transA;transB;M;N;K;alpha;#rocblas-Gflops;#us\nT;N;24;8;16;1,0;1;2",
           "transA,transB,M,N,K,alpha,lda,beta,ldb,ldc\nT,N,24,8,16,1,16,0,16,"
           "24",
           "Is supported 1 / Total solutions: 1\n"
           "[0]:transA,transB,grouped_gemm,batch_count,m,n,k,a_type,b_type,"
           "c_type,d_type,compute_type,scaleA,swizzle_a,bias_vector,bias_type,"
           "rotating_buffer,hipblaslt-Gflops,hipblaslt-GB/s,us,batch\n"
           "    T,N,0,1,24,8,16,f16_r,f16_r,f16_r,f16_r,f32_r,0,0,0,f32_r,512,"
           "3.2e+06,608,2351,9\n    --Solution index: 7\n"}) {
    std::string expected = "gemm --m 8 --n 24 --k 16 --trans-b --type f16";
    EXPECT_EQ(outcomeOf([&] { return readShapeList(table, "f", {}); }),
              expected);
    EXPECT_EQ(outcomeOf([&] { return readText(table); }), expected);
    EXPECT_THAT(notesOf(table), HasSubstr("column-major"));
  }
}

TEST(ResultTable, WithNoTypeTakesTheFlags) {
  EXPECT_THAT(notesOf(rocblasTable), HasSubstr("the type is f16"));
  Flags flags;
  flags.set("type", "f32");
  EXPECT_EQ(toString(readShapeList(rocblasTable, "f", flags).at(0)),
            "gemm --m 8 --n 24 --k 16 --trans-b --type f32");
}

TEST(ResultTable, AddsNothingToTheCommandThatPrintedIt) {
  std::string command = "rocblas-bench -f gemm --transposeA T --lda 16 --ldb "
                        "16 --ldc 24 --ldd 24 -m 24 -n 8 -k ";
  EXPECT_EQ(logged(command + "16\n" + rocblasTable),
            "line_1 x1 gemm --m 8 --n 24 --k 16 --trans-b --type f32\n");
  EXPECT_EQ(readText(command + "15\n" + rocblasTable).size(), 2U);
}

TEST(Aiter, ItsWeightsAreNByK) {
  for (const auto &[list, expected] : Pairs{
           {"M,N,K,bias,dtype,outdtype,scaleAB,bpreshuffle\n"
            "1,2,4,True,torch.bfloat16,torch.float32,False,False",
            "--trans-b --bias --type bf16 --out-type f32"},
           {"cu_num,M,N,K,dtype,outdtype,scaleAB,libtype,splitK,us,err_ratio\n"
            "304,1,2,4,torch.float8_e4m3fnuz,torch.float16,True,asm,3,1.5,0",
            "--trans-b --scale-a scalar --scale-b scalar --type e4m3fnuz"},
           {"M,N,K,q_dtype_w\n1,2,4,torch.int8",
            "--trans-b --scale-a vector --scale-b vector --type i8 --out-type "
            "bf16"},
           {"B,M,N,K\n16, 1, 2, 4", "--batch 16 --trans-b --type f16"}}) {
    EXPECT_EQ(toString(readShapeList(list, "f", {}).at(0)),
              "gemm --m 1 --n 2 --k 4 " + expected);
    EXPECT_EQ(toString(readText("amax --m 1 --n 1\n" + list).at(1)),
              "gemm --m 1 --n 2 --k 4 " + expected);
  }
  EXPECT_THAT(logged("M,N,K,q_dtype_w\n1,2,4,torch.int4"),
              HasSubstr("f:2: AITER's type 'torch.int4'"));
  EXPECT_THAT(logged("amax --m 1 --n 1\nM,N,K,outdtype,topk\n1,2,4,half,2"),
              HasSubstr("f:2: AITER's list has no column 'topk'"));
}

TEST(ShapeList, SaysWhatItsRowsWereGiven) {
  EXPECT_EQ(notesOf("M,N,K\n1,2,3"),
            "it gives no type, so the type is f16; --type sets another\n"
            "it gives no layout, so the matrices are row-major, with A [m,k] "
            "and B [k,n]; --trans-b is for weights that are stored as [n,k]");
  EXPECT_THAT(notesOf("c,k,w,s,type\n1,1,1,1,f32"), HasSubstr("is nhwc"));
  EXPECT_THAT(notesOf("m,n,k,transA,transB\n1,2,3,T,N"),
              HasSubstr("row-major"));
  EXPECT_EQ(notesOf("m,n,k,type,trans_b\n1,2,3,f32,0"), "");
}

std::string traceOf(std::string_view a, std::string_view b, std::string_view d,
                    std::string_view compute, std::string_view scalars) {
  return concat("[2025-01-02 03:04:05][cublasLt][77][Trace][cublasLtMatmul] "
                "A=0X7F00 Adesc=[type=",
                a, "] B=0X7E00 Bdesc=[type=", b, "] C=0X7D00 Cdesc=[type=", d,
                "] D=0X7D00 Ddesc=[type=", d,
                "] computeDesc=[computeType=COMPUTE_", compute,
                "] algo=[algoId=21 tile=MATMUL_TILE_32x32] workSpace=0X0 ",
                scalars, " stream=0X0\n");
}

TEST(CublasLt, ItsTraceIsRead) {
  std::string a = " rows=32 cols=24 ld=32", b = " rows=32 cols=8 ld=32",
              d = " rows=24 cols=8 ld=24";
  std::string batch = " batchCount=3 stridedBatchOffset=";
  expectOneRow(
      "",
      {{traceOf("R_16BF" + a, "R_16BF" + b, "R_16BF" + d,
                "32F transa=OP_T epilogue=EPILOGUE_GELU_BIAS biasPointer=0x1f",
                "beta=0 outOfPlace=0"),
        " gemm --m 8 --n 24 --k 32 --trans-b --bias --bias-type bf16 "
        "--activation gelu --type bf16\n"},
       {traceOf("R_32F" + a + batch + "0", "R_32F" + b + batch + "256",
                "R_32F" + d + batch + "192", "32F_FAST_TF32 transa=OP_T",
                "beta=1 outOfPlace=0"),
        " gemm --m 8 --n 24 --k 32 --batch 3 --trans-b --stride-b 0 --beta 1 "
        "--in-place --type tf32\n"},
       {traceOf("R_8F_E4M3 rows=24 cols=32 ld=32 order=ORDER_ROW",
                "R_8F_E5M2" + b, "R_16F" + d,
                "32F aScalePointer=0x7a bScalePointer=0x7b "
                "aScaleMode=OUTER_VEC_32F fastAccumulationFlag=1",
                "beta=0"),
        " gemm --m 8 --n 24 --k 32 --trans-b --scale-a scalar --scale-b vector "
        "--type e5m2 --type-b e4m3\n"},
       {traceOf("R_16F rows=24 cols=32 ld=40 order=ORDER_ROW", "R_16F" + b,
                "R_16F rows=24 cols=8 ld=8 order=ORDER_ROW", "16F", "beta=0"),
        " gemm --m 24 --n 8 --k 32 --trans-b --lda 40 --type f16\n"},
       {traceOf("R_16F" + a, "R_16F" + b, "R_16F" + d,
                "32F epilogue=EPILOGUE_RELU_AUX", "beta=0"),
        "'epilogue=EPILOGUE_RELU_AUX' is not supported"},
       {traceOf("R_16F" + a, "R_16F" + b, "R_16F" + d,
                "32F fillMode=MODE_UPPER", "beta=0"),
        "'fillMode=MODE_UPPER' is not supported"},
       {"[cublasLt][7][Trace][cublasLtHSHMatmul] A=0X1", "no whole Ddesc"}});
}

TEST(MixedLog, NoLoggedProblemGoesMissing) {
  std::string attention = "-t f16 -transQ false -g 1 -seq_len_q 8 -seq_len_k 8 "
                          "-head_dim_qk 4 -head_dim_v 4 -sliding_window_size 4";
  for (const auto &[line, cause] : Pairs{
           {attention, "-sliding_window_size"},
           {"gfx942\t304\t" + attention + "\tattn:v1:1",
            "-sliding_window_size"},
           {"INFO - tuning gfx942 304 " + attention, "-sliding_window_size"},
           {"-t f16 -n 1 -c 1 -H 8 -W 8 -k 4 -gemmO 4", "convolution needs -y"},
           {"rocmlir-gen --operation gemm -m 4", "rocmlir-gen's"},
           {"I! cuBLAS (v12.3) function cublasStatus_t cublasGemmEx(int) "
            "called:",
            "cuBLAS's 'cublasGemmEx'"},
           {"[cublasLt][1][Api][cublasLtMatmul] A=0X10 Adesc=0X55",
            "cuBLASLt's"},
           {"I! CuDNN (v91002 17) function cudnnConvolutionForward() called:",
            "cuDNN's 'cudnnConvolutionForward'"},
           {"I! CuDNN (v8902) function cudnnBackendExecute() called:",
            "cuDNN's"},
           {"MIOpen(HIP): miopenStatus_t miopenConvolutionBackwardData(int){",
            "MIOPEN_ENABLE_LOGGING_CMD"},
           {"stats: fwd-conv3x3u1, 1, 2, 3", "MIOpenDriver's"},
           {"[HIPBLASLT][9][Trace][rocblaslt_matmul] A=0x7", "hipBLASLt's"},
           {"rocblas_sgemm,N,T,4,5,6,1,0x7f,4", "ROCBLAS_LAYER=2"},
           {"hipblas-bench -f gemm -m 4", "hipBLAS's"},
           {"./bin/tile_example_fmha_fwd -b=2", "Composable Kernel's"},
           {"ckProfiler contraction_scale 0 1", "'contraction_scale'"},
           {"Best Perf for datatype = f16 ALayout = RowMajor", "ckProfiler's"},
           {"[aiter] shape is M:1, N:2, K:3, not found tuned config",
            "AITER's"},
           {"cu_num,token,model_dim,inter_dim,expert", "AITER's"}}) {
    std::vector<Request> requests =
        readText(concat("amax --m 1 --n 2\n", line, "\nstep 2\n", line));
    ASSERT_EQ(requests.size(), 2U) << line;
    EXPECT_THAT(requests[1].refusal, HasSubstr(cause));
    EXPECT_THAT(requests[1].refusal, testing::EndsWith("(2 lines)"));
  }
}

TEST(MixedLog, OtherLinesOfThoseLibrariesAreSkipped) {
  EXPECT_EQ(
      logged(
          "I! cuBLAS (v12.3) function cublasStatus_t cublasCreate_v2() "
          "called:\n"
          "I! CuDNN (v8902) function cudnnSetConvolutionGroupCount() called:\n"
          "[cublasLt][1][Api][cublasLtMatmulDescCreate] matmulDesc=0X7F\n"
          "[HIPBLASLT][9][Api][rocblaslt_matmul_desc_create] x\n"
          "rocblas_sscal,4,1,0x7f,1,atomics_allowed\n"
          "error in function: matmul failed\n"
          "missing op_signature GemmTunableOp_Half_NN, returning null\n"
          "[ 3%] Built target example_gemm_xdl_fp16\n"
          "- steps:\n  amax --m 1 --n 2\n"),
      "line_10 x1 amax --m 1 --n 2 --type f16\n");
}

TEST(MixedLog, ACallThatIsLoggedInTwoFormsCountsOnce) {
  std::string rocblas = "./rocblas-bench -f gemm -m 4  -n 5 -k 6\n";
  std::string square = "R_16F rows=8 cols=8 ld=8";
  for (const std::string &call : std::vector<std::string>{
           "rocblas_sgemm,N,N,4,5,6,1,0x7f,4\n" + rocblas,
           "[HIPBLASLT][9][Api][rocblaslt_matmul] A=0x7\n"
           "[HIPBLASLT][9][Trace][rocblaslt_matmul] Ddesc=[type=R_16F rows=4 "
           "cols=5 ld=4]\nhipblaslt-bench -m 4 -n 5 -k 6\n",
           "MIOpen(HIP): miopenStatus_t miopenConvolutionForward(int){\n"
           "MIOpen(HIP): Command [LogCmdConvolution] MIOpenDriver conv -F 1\n"
           "stats: fwd-conv3x3u1, 1\n",
           "[cublasLt][1][Api][cublasLtMatmul] A=0X10\n" +
               traceOf(square, square, square, "32F", "beta=0")})
    expectOneRow(call, {{call, " x2 "}});
  EXPECT_EQ(readText("rocblas_sgemm,N,N,9,5,6,1,0x7f,4\n" + rocblas).size(),
            2U);
}

TEST(MixedLog, ATableEndsWhereItsRowsDo) {
  EXPECT_EQ(logged("M,N,K\n1,2,3\n4,5\nValidator,PT_VERSION,2.9\n"
                   "GemmTunableOp_Half_NN,nn_2_1_3\n7,8,9,10\n7,8,9\n"),
            "line_2 x2 gemm --m 1 --n 2 --k 3 --type f16\n"
            "line_3 x1 f:3: the row has 2 cells, and the header has 3\n"
            "line_7 x1 gemm --m 7 --n 8 --k 9 --type f16\n");
}

TEST(MixedLog, ALineMayHoldSeveralCalls) {
  EXPECT_EQ(
      logged("./hipblaslt-bench -m 2 -n 1 -k 3 && /bin/hipblaslt-bench -m "
             "5 -n 4 -k 6\n"
             "{\"key\": \"gfx942 -t f16 -transA false -transB false -m 1 "
             "-n 2 -k 3\"}"),
      "line_1 x2 gemm --m 1 --n 2 --k 3 --type f16\n"
      "line_1 x1 gemm --m 4 --n 5 --k 6 --type f16\n");
}

} // namespace
