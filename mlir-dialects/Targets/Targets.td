include "Targets/Schema.td"
include "Targets/AMDGPU.td"
include "Targets/NVIDIA.td"
