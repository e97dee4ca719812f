#include "Outcomes.h"

using namespace gemcut;

namespace {

/// Adding each of `changing` to `line` gives another problem, and adding each
/// of `steering` the same one. Both have commas between their entries.
void expectEffects(const std::string &line, std::string_view changing,
                   std::string_view steering) {
  std::string plain = restated(line);
  ASSERT_FALSE(plain.starts_with("error")) << plain;
  for (std::string_view flag : splitAt(changing, ",")) {
    std::string outcome = restated(concat(line, " ", flag));
    EXPECT_TRUE(outcome != plain && !outcome.starts_with("error"))
        << flag << " gave " << outcome;
  }
  for (std::string_view flag : splitAt(steering, ","))
    EXPECT_EQ(restated(concat(line, " ", flag)), plain) << flag;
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
            "--pad 1x2 --layout nchw --type tf32"},
           {"MIOpenDriver convbfp8 -F 1",
            "conv --n 100 --c 3 --k 32 --input 32x32 --filter 3x3 --layout "
            "nchw --type e5m2fnuz --out-type e5m2fnuz"}})
    EXPECT_EQ(restated(line), expected);
  EXPECT_EQ(readCommand(splitWords("MIOpenDriver conv")).size(), 3U);
  expectRefusals("MIOpenDriver",
                 {{"gemmfp16 -m 1", "'gemmfp16' is not supported"},
                  {"pool -M 1", "is no problem of Gemcut"},
                  {"conv -b 1", "--bias"},
                  {"conv -r 1", "--pad_val"},
                  {"conv -Z 1 -L 4", "--tensor_vect"},
                  {"conv -U fp8", "--in_cast_type"},
                  {"conv -R fp8", "--wei_cast_type"},
                  {"conv -T fp8", "--out_cast_type"},
                  {"conv -L 4", "--vector_length"},
                  {"conv -d x", "--in_data"},
                  {"conv -e x", "--weights"},
                  {"conv -a x", "--in_bias"},
                  {"conv -D x", "--dout_data"},
                  {"conv -M 2", "--math_type"},
                  {"conv -F 8", "--forw"},
                  {"conv --new 1", "no flag '--new'"}});
}

TEST(Miopen, EachFlagCountsUnlessItOnlySteers) {
  expectEffects(
      "MIOpenDriver conv -c 4 -F 1 --spatial_dim 3",
      "-n 2,-c 2,-k 2,-g 2,-_ 2,-! 9,-H 9,-W 9,-@ 2,-y 2,-x 2,-# 2,-u 2,-v 2,"
      "-$ 1,-p 1,-q 1,-^ 2,-l 2,-j 2,-m trans,-F 2,-I NDHWC,-f NDHWC,-O NDHWC,"
      "-z same,-M 0",
      "-t 1,-i 5,-V 0,-w 1,-s 1,-S 0,-P 0,-o 1,-G 1,-C x,-N 1,-& 1,-M 1,"
      "--gpubuffer_check 1");
  expectEffects("MIOpenDriver conv -F 1 -_ 3 -m trans -# 2 -u 2 -v 2",
                "-% 1,-Y 1,-X 1", "-z same");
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
                 {{"--a_type f32_c", "--a_type 'f32_c'"},
                  {"--d_type bf16_r", "--c_type and --d_type differ"},
                  {"--scaleA 4", "--scaleA"},
                  {"--scaleA 2 --compute_input_typeA f8_r", "--scaleA"},
                  {"--gradient --activation_type gelu --lde 200", "--lde"},
                  {"--activation_type relu --activation_arg1 1", "_arg1"},
                  {"--activation_type sigmoid", "--activation_type"},
                  {"-r d --compute_type f16_r", "--compute_type"},
                  {"--swizzleA", "--swizzleA"},
                  {"--alphai 1", "--alphai"},
                  {"-m 1 -m 2", "needs --grouped_gemm"}});
}

TEST(Hipblaslt, ItsAIsTheSecondOperand) {
  expectRestated(
      "hipblaslt-bench -m 32 -n 16 -k 64 ", "gemm --m 16 --n 32 --k 64 ",
      {{"--transA T --scaleA 1 --scaleB 1 --a_type f8_r --b_type bf8_r "
        "--c_type bf16_r --d_type bf16_r --compute_type f32_r",
        "--trans-b --scale-a scalar --scale-b scalar --type e5m2 --type-b e4m3 "
        "--out-type bf16"},
       {"-r f8_fnuz_r --b_type bf8_fnuz_r --amaxD",
        "--amax --type e5m2fnuz --type-b e4m3fnuz --out-type e4m3fnuz"},
       {"--a_type f4_r --b_type bf6_r --scaleA 3",
        "--block-scale-b --type bf6 --type-b fp4"},
       {"--compute_input_typeA f8_r --compute_input_typeB f16_r --scaleA s "
        "--scaleB s",
        "--cast-b e4m3 --prescale-b --scale-a scalar --type f16"},
       {"-r s --compute_type f32_bf16_r",
        "--cast-a bf16 --cast-b bf16 --type f32"},
       {"--use_e --scaleE --aux_type f8_r --activation_type gelu",
        "--activation gelu --aux --scale-aux --aux-type e4m3 --type f16"},
       {"--gradient --bias_vector --bias_source a", "--bias-grad b --type f16"},
       {"--gradient --bias_vector --bias_source b", "--bias-grad a --type f16"},
       {"--gradient --bias_vector --use_e --activation_type gelu",
        "--activation gelu --gradient --bias-grad d --type f16"}});
}

TEST(Hipblaslt, ABiasHasItsStatedType) {
  expectRestated(
      "hipblaslt-bench -m 2 -n 2 -k 2 ", "gemm --m 2 --n 2 --k 2 ",
      {{"--bias_vector --bias_type f16_r", "--bias --bias-type f16 --type f16"},
       {"--bias_vector --bias_type default -r bf16_r",
        "--bias --bias-type bf16 --type bf16"},
       {"--bias_vector --bias_type f32_r", "--bias --type f16"},
       {"--bias_vector --bias_type f64_r --scale_type f64_r -r d",
        "--bias --type f64"},
       {"--bias_type bf16_r --scale_type f32_r", "--type f16"},
       {"-r i8_r --c_type i32_r --d_type i32_r --scale_type i32_r",
        "--type i8"}});
  expectRefusals(
      "hipblaslt-bench",
      {{"--bias_vector --bias_type i32_r", "--bias_type 'i32_r'"},
       {"--bias_vector --bias_type f32_r -r d", "--bias_type 'f32_r'"},
       {"--bias_vector --bias_type f16_r --gradient", "--bias_type 'f16_r'"},
       {"--scale_type f8_r", "--scale_type 'f8_r'"},
       {"--scale_type f32_c", "--scale_type 'f32_c'"}});
}

TEST(Hipblaslt, EachFlagCountsUnlessItOnlySteers) {
  expectEffects(
      "hipblaslt-bench -r s --batch_count 2 --beta 1 --bias_vector",
      "-m 64,-n 64,-k 64,--lda 130,--ldb 130,--ldc 130,--ldd 130,--stride_a "
      "20000,--stride_b 20000,--stride_c 20000,--stride_d 20000,--stride_a 0 "
      "--any_stride,--transA T,--transB T,--batch_count 3,--alpha 2,--beta 2,"
      "-r h,--a_type h,--b_type h,--c_type h --d_type h,--compute_type x,"
      "--compute_input_typeA h,--compute_input_typeB h,--bias_type h,"
      "--activation_type relu,--scaleA 1,--scaleB 2,--scaleC 1,--scaleD 1,"
      "--scaleAlpha_vector,--amaxD,--use_e,--gradient,--c_equal_d,"
      "--grouped_gemm",
      "-f matmul,-v,-i 0,-j 0,--initialization zero,--rotating 512,--flush,"
      "--use_gpu_timer,--print_kernel_info,--workspace 0,--api_method cpp,"
      "--algo_method index,--solution_index 7,--requested_solution 2,--splitk "
      "2,--wgm 2,--device 1,--skip_slow_solution_ratio 0.5,--ulp,--adaptive,"
      "--adaptive_min_iters 3,--HMM,--dump_matrix,--sm_count_target 8,"
      "--alphai 0 --betai 0 --batch_mode 0 --bias_stride 0,--aux_type default");
  for (const char *flag :
       {"--amaxScaleA", "--amaxScaleB", "--swizzleB", "--betai", "--batch_mode",
        "--batch_count 2 --bias_stride", "--int4_encoding", "--yaml"})
    expectRefusals(
        "hipblaslt-bench",
        {{concat(flag, "=1"), std::string(splitAt(flag, " ").back())}});
}

TEST(Hipblaslt, RepeatedSizesAreGroups) {
  expectRestated("hipblaslt-bench --grouped_gemm ", "grouped-gemm ",
                 {{"-m 3 -n 5 -k 7 --lda 4 -m 2 -n 1 --lda 2 --bias_vector",
                   "--m 5,1 --n 3,2 --k 7 --ldb 4,2 --bias --type f16"},
                  {"-m 3 -n 5 -n 6 -k 7 --use_user_args",
                   "--m 5,6 --n 3 --k 7 --device-m 5,6 --device-n 3 --device-k "
                   "7 --type f16"}});
}

TEST(Rocblas, KeepsItsOwnDefaults) {
  expectRestated(
      "./rocblas-bench ", "gemm ",
      {{"-f gemm -m 3 -n 5 -k 200 --transposeA T -v 1",
        "--m 5 --n 3 --k 200 --trans-b --ldd 128 --type f32"},
       {"-f gemm_ex --transposeA N --transposeB T -m 8 -n 4 -k 2 --alpha 1 "
        "--a_type bf16_r --lda 8 --b_type bf16_r --ldb 4 --beta 1 --c_type "
        "f32_r --ldc 9 --d_type f32_r --ldd 8 --compute_type f32_r --algo 0 "
        "--solution_index 0 --flags 0 --atomics_not_allowed",
        "--m 4 --n 8 --k 2 --trans-a --ldd 9 --beta 1 --in-place --type bf16 "
        "--out-type f32"},
       {"-f gemm_ex --beta 1 --ldc 130 --outofplace --math_mode 1",
        "--m 128 --n 128 --k 128 --ldc 130 --beta 1 --type tf32"},
       {"-f gemm_strided_batched -r h -n 256 --batch_count 3 --stride_a 0 "
        "--stride_b 32768",
        "--m 256 --n 128 --k 128 --batch 3 --stride-b 0 --type f16"},
       {"-f gemm --a_type f16_r", "--m 128 --n 128 --k 128 --type f16"},
       {"-f gemm_ex -r h --compute_type s --flags 4",
        "--m 128 --n 128 --k 128 --type f16 --keep-subnormals"},
       {"-f gemm_ex --flags 16", "--m 128 --n 128 --k 128 --type f32"},
       {"-f gemm_batched -r d -n 256 --batch_count 2",
        "--m 256 --n 128 --k 128 --batch 2 --type f64"}});
  expectRefusals("rocblas-bench",
                 {{"-f gemm_ex --flags 32", "--flags '32'"},
                  {"-f gemm --d_type h", "--d_type 'h'"},
                  {"-f gemm_ex -r s --compute_type d", "--compute_type 'd'"},
                  {"-f gemm --math_mode 2", "--math_mode '2'"},
                  {"-f gemm_ex --composite_compute_type f8_f8_f32",
                   "--composite_compute_type"},
                  {"-f gemmt", "--function 'gemmt'"},
                  {"-f gemm --transA T", "no flag '--transA'"},
                  {"-f axpy --incx 1", "is no problem"}});
}

TEST(Rocblas, EachFlagCountsUnlessItOnlySteers) {
  expectEffects(
      "rocblas-bench -f gemm_strided_batched_ex --batch_count 2 --beta 1 "
      "--outofplace",
      "-m 64,-n 64,-k 64,--lda 130,--ldb 130,--ldc 130,--ldd 130,--stride_a 0,"
      "--stride_b 0,--stride_c 0 --any_stride,--stride_d 20000,--transposeA T,"
      "--transposeB C,--batch_count 3,--alpha 2,--beta 2,-r d,--a_type h,"
      "--b_type h,--c_type h --d_type h,--math_mode 1",
      "-v 1,-t 1,-i 1,-j 1,--algo 1,--solution_index 3,--flags 2,--api 1,"
      "--atomics_not_allowed,--initialization hpl,--log_datatype,--HMM,"
      "--flush_memory_size 9,--workspace 0");
}

TEST(CkProfiler, ItsChannelsArePerGroupAndItsCodesPerOperation) {
  EXPECT_EQ(
      restated("ckProfiler grouped_conv_bwd_weight 1 2 1 1 0 1  2 1 256 "
               "64 3  7 7  224 224  2 2  1 1  3 3  3 3  -1"),
      restated("MIOpenDriver convfp16 -n 256 -c 3 -H 224 -W 224 -k 64 -y "
               "7 -x 7 -p 3 -q 3 -u 2 -v 2 -I NHWC -f NHWC -O NHWC -F 4"));
  std::string shape = " 1 1 0 1  1 2 5 4 3  3 9 2 1 1 0";
  expectRestated(
      "ckProfiler grouped_conv_",
      "conv --n 5 --c 6 --k 8 --input 9 --filter 3 --stride 2 --pad 1 "
      "--pad-end 0 --groups 2 ",
      {{"fwd 2 1" + shape, "--type bf16"},
       {"fwd 3 0 1" + shape, "--layout gnhwc --type i8 --out-type i8"},
       {"fwd 6 3 0" + shape,
        "--layout nchw --type e4m3 --type-b e5m2 --out-type e4m3"},
       {"bwd_data 3 1" + shape, "--dir bwd-data --type tf32"},
       {"bwd_data 0 2" + shape + " 0",
        "--dir bwd-data --in-layout nchw --out-layout nchw --type f32"},
       {"bwd_weight 2 1" + shape + " 4",
        "--dir bwd-weight --layout gnhwc --type bf16 --out-type f32 --split-k "
        "4"},
       {"bwd_weight 3 2" + shape + " all",
        "--dir bwd-weight --cast-a e4m3 --cast-b e5m2 --type f16"}});
  expectRestated(
      "ckProfiler ", "gemm --m 3 --n 5 --k 7 ",
      {{"gemm 1 1 1 1 0 1 3 5 7 -1 9 -1", "--trans-b --ldb 9 --type f16"},
       {"gemm_universal 7 2 1 1 0 1 3 5 7 -1 -1 6 2 1 10 0",
        "--trans-a --ldd 6 --type e4m3 --out-type bf16 --split-k 2"}});
  expectRefusals("ckProfiler",
                 {{"grouped_conv_fwd 9 1" + shape, "the types 0 to 8, not 9"},
                  {"grouped_conv_fwd 1 1 1", "not 3 arguments"},
                  {"grouped_conv_fwd 1 1" + shape + " 1 1 1 1 1 1", "nd is 1"},
                  {"gemm 1 1 1 1 0 1 3 5 7 -1 9 -1 1", "not 13 arguments"},
                  {"gemm_bilinear 1", "'gemm_bilinear' is not supported"}});
}

TEST(CutlassProfiler, LinesAreRestated) {
  expectRestated(
      "./tools/profiler/cutlass_profiler ", "",
      {{"--operation=Gemm --m=3 --n=5 --k=7 --A=f16:row --B=bf16:column "
        "--C=f32 --beta=2 --cta_m=128 --profiling-iterations=1",
        "gemm --m 5 --n 3 --k 7 --trans-b --beta 2 --type bf16 --type-b f16 "
        "--out-type f32"},
       {"--m=3 --n=5 --k=7 --A=s8:column --B=*:row --C=s32:row --batch_count=2",
        "gemm --m 3 --n 5 --k 7 --batch 2 --trans-a --type i8"},
       {"--kernels=cutlass_simt_sgemm_128x128_nt --k=8:24:16 "
        "--problem-size::m=2",
        "gemm --m 1024 --n 2 --k 8 --trans-a --type f32\n"
        "gemm --m 1024 --n 2 --k 24 --trans-a --type f32"},
       {"--op_class=tensorop --A=f32",
        "gemm --m 1024 --n 1024 --k 1024 --type tf32"},
       {"--kernels=tensorop*fprop --n=8 --h=9 --pad_w=0 --q=14 --Output=f32",
        "conv --n 8 --c 64 --k 64 --input 9x16 --filter 3x3 --pad 1x0 --type "
        "f16 --out-type f32"},
       {"--conv_kind=dgrad --conv_mode=conv --stride_h=2 --p=7 --Filter=bf16",
        "conv --n 1 --c 64 --k 64 --input 16x16 --filter 3x3 --stride 2x1 "
        "--pad "
        "1 --pad-end -2x1 --dir bwd-data --flip --type bf16"}});
  EXPECT_EQ(
      readCommand(splitWords("cutlass_profiler --operation=Conv2d --n=1,2"))
          .size(),
      6U);
  expectRefusals(
      "cutlass_profiler",
      {{"--accumulator-type=f16", "--accum 'f16'"},
       {"--operation=Conv3d", "--operation"},
       {"--operation=Conv2d --beta=1", "--beta"},
       {"--gemm_kind=planar_complex", "--gemm_kind"},
       {"--op_class=sparsetensorop", "--op_class"},
       {"--operation=Gemm --stride_h=2", "--stride_h does not apply to Gemm"},
       {"--m=8 --pad_h=0", "--m does not apply to Conv2d"},
       {"--conv_kind=fprop --batch_count=2", "--batch_count does not apply"},
       {"--A=cf32", "--A 'cf32'"},
       {"--runtime_input_datatype_a=e4m3", "is not supported"},
       {"--m=1:9999999999", "more than 10000"},
       {"--m=1:200 --n=1:200", "more than 10000"}});
}

TEST(CutlassProfiler, AKernelsNameGivesTypesAndLayouts) {
  expectRestated(
      "cutlass_profiler --m=3 --n=5 --k=7 --kernels=", "gemm ",
      {{"cutlass_tensorop_s*gemm_f16_*_nt_align8",
        "--m 5 --n 3 --k 7 --trans-a --type f16 --out-type f32"},
       {"cutlass_tensorop_bf16_s16816gemm_bf16_256x128_32x3_tn_align8",
        "--m 5 --n 3 --k 7 --trans-b --type bf16"},
       {"i8816gemm", "--m 5 --n 3 --k 7 --type i8"},
       {"cutlass3x_sm90_tensorop_gemm_e4m3_e5m2_f32_void_bf16_128x128x128_"
        "1x1x1_0_tnt_align16_warpspecialized_pingpong_epi_tma",
        "--m 3 --n 5 --k 7 --trans-b --type e4m3 --type-b e5m2 --out-type "
        "bf16"}});
  EXPECT_EQ(restated("cutlass_profiler "
                     "--kernels=cutlass_tensorop_s*fprop_optimized_f16"),
            "conv --n 1 --c 64 --k 64 --input 16x16 --filter 3x3 --pad 1 "
            "--type f16 --out-type f32");
  expectRefusals("cutlass_profiler --A=f16",
                 {{"--kernels=h884gemm", "'h884gemm' may change"},
                  {"--kernels=s16832spgemm", "'s16832spgemm' may change"},
                  {"--kernels=gemm_planar_complex", "'planar' may change"},
                  {"--kernels=gemm_f16_f16_f16_f16_f16", "--kernels 'gemm_f16"},
                  {"--kernels=*f16*", "give the types with"}});
}

TEST(CutlassProfiler, EachFlagCountsUnlessItOnlySteers) {
  expectEffects("cutlass_profiler --operation=Gemm",
                "--m=8,--n=8,--k=8,--A=bf16,--B=*:row,--C=f32,--D=f32,"
                "--alpha=2,--epilogue::beta=1,--batch-count=2",
                "--split_k_slices=2,--split-k-mode=parallel,--raster-order=M,"
                "--swizzle-size=2,--use_pdl=true,--cta_m=64,--sm-count=8,"
                "--gemm_kind=universal,--accum=f32,--error-on-no-match=true");
  expectEffects("cutlass_profiler --conv_kind=fprop",
                "--n=2,--h=8,--w=8,--c=8,--k=8,--r=1,--s=1,--p=8,--q=8,--g=2,"
                "--pad_h=0,--pad_w=0,--stride_h=2,--stride_w=2,--dilation_h=2,"
                "--dilation_w=2,--Activation=bf16,--Filter=bf16,--Output=f32,"
                "--conv_mode=conv,--conv_kind=wgrad",
                "--iterator_algorithm=analytic,--function=Conv2d");
}

TEST(Rocmlir, WhatIsLeftOutIsSwept) {
  std::string shape = " -n 2 -c 4 -H 5 -W 5 -k 6 -y 1 -x 1 -g 2";
  expectRestated(
      "", "",
      {{"-t i8 -transA true -transB=false -g 2 -m 3 -n 5 -k 7 -perf_config "
        "v2:1",
        "gemm --m 3 --n 5 --k 7 --batch 2 --trans-a --type i8"},
       {"-t fp8 -transA false -g 1 -m 3 -n 5 -k 7",
        "gemm --m 3 --n 5 --k 7 --type e4m3 --out-type f32\n"
        "gemm --m 3 --n 5 --k 7 --trans-b --type e4m3 --out-type f32"},
       {"convfp8_bf8 -F 1 -f GNC01 -I NGC01 -O NGC01 -m conv -t 1" + shape,
        "conv --n 2 --c 4 --k 6 --input 5x5 --filter 1x1 --groups 2 --layout "
        "nchw --type e4m3 --type-b e5m2 --out-type f32"},
       {"convfp16 -F 1 -f N01GC -I N01GC -O N01GC" + shape,
        "conv --n 2 --c 4 --k 6 --input 5x5 --filter 1x1 --groups 2 "
        "--filter-layout kyxgc --type f16"}});
  EXPECT_EQ(readCommand(splitWords("-g 1 -m 3 -n 5 -k 7")).size(), 5U * 4);
  EXPECT_EQ(readCommand(splitWords(shape)).size(), (3U * 3 + 2) * 2);
  expectRefusals("-g 1 -m 3 -n 5 -k 7", {{"-transA T", "true or false"}});
}

TEST(Rocmlir, AttentionHasNoScaleAndItsMaskAtTheTopLeft) {
  std::string sizes =
      " -seq_len_q 5 -seq_len_k 7 -head_dim_qk 8 -head_dim_v 16";
  std::string ours = " --seq-q 5 --seq-k 7 --head-dim 8 --head-dim-v 16";
  expectRestated(
      "", "",
      {{"-t f16 -transQ false -transK true -transV false -transO false -causal "
        "true "
        "-g 3 -num_heads_q 4 -num_heads_kv 2 -with-attn-bias true" +
            sizes,
        "attention --batch 3 --heads 4 --kv-heads 2" + ours +
            " --causal --top-left --scale 1 --score-bias --type f16"},
       {"-t bf16 -transQ true -transK false -transV false -transO false -g 1" +
            sizes,
        "attention --batch 1 --heads 1" + ours +
            " --scale 1 --trans-q --trans-k --type bf16"}});
}

TEST(Rocmlir, ChainedLinesAreFunctionsOfTwoContractions) {
  std::string gemm = "-g 2 -m 3 -n 5 -k 7";
  std::string conv = "-n 2 -c 4 -H 5 -W 5 -k 6 -y 1 -x 1";
  Pairs lines = {
      {"-t f16 -transA true -transB false -transC false -transO=true " + gemm +
           " -gemmO 4 -perf_config attn:v1:1",
       "gemm --m 3 --n 5 --k 7 --batch 2 --trans-a --type f16 --chain-n 4 "
       "--chain-trans-d"},
      {"-t bf16 -f GN01C -I N01GC -transC true -transO false " + conv +
           " -gemmO 9",
       "conv --n 2 --c 4 --k 6 --input 5x5 --filter 1x1 --type bf16 --chain-n "
       "9 --chain-trans-b"}};
  expectRestated("", "", lines);
  for (const auto &[theirs, ours] : lines) {
    EXPECT_EQ(restated(ours), ours);
    EXPECT_EQ(logged("gfx942\t304\t" + theirs), "line_1 x1 " + ours + "\n");
  }
  EXPECT_EQ(readCommand(splitWords(gemm + " -gemmO 4")).size(), 3U * 16);
  EXPECT_EQ(readCommand(splitWords(conv + " -gemmO 4")).size(), 3U * 2 * 4);

  expectRefusals(gemm, {{"-gemmO", "-gemmO needs a value"},
                        {"-gemmO -1", "--chain-n"},
                        {"-gemmO 4 -transC T", "true or false"},
                        {"-gemmO 4 -t i8", "one type throughout"},
                        {"-gemmO 4 -t f16 -out_datatype f32", "one type"}});
  expectRefusals("gemm --m 3 --n 5 --k 7",
                 {{"--chain-trans-b", "need --chain-n"},
                  {"--chain-n 4 --bias", "does not go with --bias"},
                  {"--chain-n 4 --lda 8", "does not go with --lda"}});
  expectRefusals("conv --n 1 --c 2 --k 2 --input 4 --filter 1 --chain-n 4",
                 {{"--dir bwd-data", "forward"},
                  {"--in-layout 16,2,1,4", "x to be packed"}});
}

} // namespace
