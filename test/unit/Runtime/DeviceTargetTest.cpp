#include "gemcut/Runtime/DeviceTarget.h"
#include "TestSupport.h"
#include "gemcut/Support/TargetName.h"

namespace gemcut {
namespace {

GpuProperties nvidia(const char *chip, int64_t units, int64_t sharedKib,
                     int driver = 13000) {
  return {"", chip, 0, units, sharedKib * 1024, driver};
}

GpuProperties amd(const char *chip, int64_t units) {
  return {"", chip, 0, units};
}

TEST(DeviceTarget, SpellsOutWhereAProductDiffers) {
  struct Case {
    const char *product;
    GpuProperties gpu;
    const char *target;
  };
  for (const Case &entry : std::initializer_list<Case>{
           {"T4", nvidia("sm_75", 40, 64), "sm_75"},
           {"A100", nvidia("sm_80", 108, 163), "sm_80"},
           {"RTX 3090", nvidia("sm_86", 82, 99), "sm_86:units=82"},
           {"Orin", nvidia("sm_87", 16, 163), "sm_86:units=16:shared=163"},
           {"L40S", nvidia("sm_89", 142, 99), "sm_89"},
           {"L4, CUDA 12.2", nvidia("sm_89", 58, 99, 12020), "sm_86:units=58"},
           {"H100 SXM", nvidia("sm_90", 132, 227, 12020), "sm_90"},
           {"H100 PCIe", nvidia("sm_90", 114, 227), "sm_90:units=114"},
           {"H20", nvidia("sm_90", 78, 227), "sm_90:units=78"},
           {"B200", nvidia("sm_100", 148, 227), "sm_89:units=148:shared=227"},
           {"RTX 5090", nvidia("sm_120", 170, 99), "sm_89:units=170"},
           {"MI250X", amd("gfx90a", 110), "gfx90a:units=110"},
           {"MI300X", amd("gfx942", 304), "gfx942"},
           {"MI300X, CPX", amd("gfx942", 38), "gfx942:units=38:dies=1"},
           {"MI300A", amd("gfx942", 228), "gfx942:units=228:dies=6"},
           {"MI308X", amd("gfx942", 80), "gfx942:units=80:dies=4"},
           {"MI355X, DPX", amd("gfx950", 128), "gfx950:units=128:dies=4"},
           {"RX 7900 XT", amd("gfx1100", 42), "gfx1100:units=42"},
           {"no count", amd("gfx942", 0), "gfx942"},
           {"RX 6800", amd("gfx1030", 30), "gfx1030"}})
    EXPECT_EQ(targetFor(entry.gpu), entry.target) << entry.product;
}

TEST(DeviceTarget, FitsANamedTargetAndKeepsTheUsersCounts) {
  EXPECT_EQ(fitTarget("sm_80", nvidia("sm_86", 82, 99)),
            "sm_80:units=82:shared=99");
  EXPECT_EQ(fitTarget("sm_86", nvidia("sm_90", 132, 227)), "sm_86:units=132");
  EXPECT_EQ(fitTarget("sm_90:units=132", nvidia("sm_90", 114, 227)),
            "sm_90:units=132");
}

TEST(TargetName, NamesWhatIsWrongWithACount) {
  for (auto [text, words] :
       {std::pair("sm_90:", "takes no ''"),
        {"sm_90:units", "takes no 'units'"},
        {"sm_90:dies=2", "takes no 'dies=2'"},
        {"gfx942:shared=64", "takes no 'shared=64'"},
        {"gfx942:xnack", "takes no 'xnack'"},
        {"gfx942:units=0", "units must be from 1 to 4096, not '0'"},
        {"gfx942:units=many", "not 'many'"},
        {"gfx942:dies=1:dies=2", "gives dies twice"}})
    expectError([&] { parseTargetName(text); }, ErrorKind::BadInput, words);
}

} // namespace
} // namespace gemcut
