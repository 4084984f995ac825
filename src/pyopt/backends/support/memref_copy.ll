; The strided copy that lowered `memref.copy` calls.

%unranked = type { i64, ptr }
; The strides follow the sizes.
%descriptor = type { ptr, ptr, i64, [0 x i64] }

define weak hidden void @memrefCopy(i64 %bytes, ptr %source, ptr %target) nounwind {
  %rank = load i64, ptr %source
  %from = call ptr @descriptor(ptr %source)
  %to = call ptr @descriptor(ptr %target)
  %from.data = call ptr @first_element(ptr %from, i64 %bytes)
  %to.data = call ptr @first_element(ptr %to, i64 %bytes)
  %sizes = getelementptr %descriptor, ptr %from, i64 0, i32 3
  %from.strides = getelementptr i64, ptr %sizes, i64 %rank
  %to.strides = getelementptr %descriptor, ptr %to, i64 0, i32 3, i64 %rank
  call void @copy(i64 %bytes, i64 %rank, ptr %sizes, ptr %from.data, ptr %from.strides, ptr %to.data, ptr %to.strides)
  ret void
}

define private ptr @descriptor(ptr %memref) {
  %at = getelementptr %unranked, ptr %memref, i64 0, i32 1
  %ranked = load ptr, ptr %at
  ret ptr %ranked
}

define private ptr @first_element(ptr %ranked, i64 %bytes) {
  %data.at = getelementptr %descriptor, ptr %ranked, i64 0, i32 1
  %data = load ptr, ptr %data.at
  %offset.at = getelementptr %descriptor, ptr %ranked, i64 0, i32 2
  %offset = load i64, ptr %offset.at
  %first = call ptr @advance(ptr %data, i64 %offset, i64 %bytes)
  ret ptr %first
}

define private ptr @advance(ptr %data, i64 %elements, i64 %bytes) {
  %distance = mul i64 %elements, %bytes
  %there = getelementptr i8, ptr %data, i64 %distance
  ret ptr %there
}

; Copies along the first of `rank` dimensions, and recurses for the others. A dense row is one move.
define private void @copy(i64 %bytes, i64 %rank, ptr %sizes, ptr %from, ptr %from.strides, ptr %to, ptr %to.strides) {
entry:
  %is.element = icmp eq i64 %rank, 0
  br i1 %is.element, label %move, label %dimension

dimension:
  %size = load i64, ptr %sizes
  %from.stride = load i64, ptr %from.strides
  %to.stride = load i64, ptr %to.strides
  %is.last = icmp eq i64 %rank, 1
  %from.dense = icmp eq i64 %from.stride, 1
  %to.dense = icmp eq i64 %to.stride, 1
  %dense = and i1 %from.dense, %to.dense
  %is.row = and i1 %is.last, %dense
  br i1 %is.row, label %move, label %head

move:
  %count = phi i64 [ 1, %entry ], [ %size, %dimension ]
  %length = mul i64 %count, %bytes
  call void @llvm.memmove.p0.p0.i64(ptr %to, ptr %from, i64 %length, i1 false)
  ret void

head:
  %i = phi i64 [ 0, %dimension ], [ %next, %step ]
  %from.i = phi ptr [ %from, %dimension ], [ %from.next, %step ]
  %to.i = phi ptr [ %to, %dimension ], [ %to.next, %step ]
  %more = icmp slt i64 %i, %size
  br i1 %more, label %step, label %done

step:
  %inner = sub i64 %rank, 1
  %sizes.inner = getelementptr i64, ptr %sizes, i64 1
  %from.inner = getelementptr i64, ptr %from.strides, i64 1
  %to.inner = getelementptr i64, ptr %to.strides, i64 1
  call void @copy(i64 %bytes, i64 %inner, ptr %sizes.inner, ptr %from.i, ptr %from.inner, ptr %to.i, ptr %to.inner)
  %next = add i64 %i, 1
  %from.next = call ptr @advance(ptr %from.i, i64 %from.stride, i64 %bytes)
  %to.next = call ptr @advance(ptr %to.i, i64 %to.stride, i64 %bytes)
  br label %head

done:
  ret void
}
