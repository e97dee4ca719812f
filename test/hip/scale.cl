// to[i] = 3 * from[i] + the workgroup's y, by way of dynamic LDS.
kernel void scale(global const int *from, global int *to) {
  unsigned lane = __builtin_amdgcn_workitem_id_x();
  unsigned i = 64 * (__builtin_amdgcn_workgroup_id_x() +
                 2 * __builtin_amdgcn_workgroup_id_y()) + lane;
  volatile local int *staging = (volatile local int *)(4 * lane + 4);
  *staging = from[i];
  to[i] = 3 * *staging + __builtin_amdgcn_workgroup_id_y();
}
