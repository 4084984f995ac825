; The sizes of a launch, from the hidden kernel arguments of code objects of version 5 and later.

declare ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()

; They start with the three sizes of the grid, as i32.
define linkonce_odr i64 @__ockl_get_num_groups(i32 %axis) alwaysinline {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %address = getelementptr inbounds i32, ptr addrspace(4) %hidden, i32 %axis
  %size = load i32, ptr addrspace(4) %address, align 4
  %wide = zext i32 %size to i64
  ret i64 %wide
}

; Those of a block follow, as i16.
define linkonce_odr i64 @__ockl_get_local_size(i32 %axis) alwaysinline {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %sizes = getelementptr inbounds i8, ptr addrspace(4) %hidden, i32 12
  %address = getelementptr inbounds i16, ptr addrspace(4) %sizes, i32 %axis
  %size = load i16, ptr addrspace(4) %address, align 2
  %wide = zext i16 %size to i64
  ret i64 %wide
}
