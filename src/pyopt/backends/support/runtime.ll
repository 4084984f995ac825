; What the native engine puts in place of the C library's allocator and `abort`. `native/memory.py` mirrors the types.

; Precedes each allocation, and links it into the ring of its ledger: previous, next, start from libc, seal.
%header = type { ptr, ptr, ptr, i64 }
; The ring's head, why the call failed, the message for that, and where a failure jumps to.
%ledger = type { %header, i64, ptr, ptr }

@key = private global i64 0

declare i32 @pthread_key_create(ptr, ptr)
declare ptr @pthread_getspecific(i64)
declare i32 @pthread_setspecific(i64, ptr)
declare i32 @_setjmp(ptr) returns_twice
declare void @_longjmp(ptr, i32) noreturn
declare ptr @malloc(i64)
declare void @free(ptr)

define i32 @pyopt.start() {
  %status = call i32 @pthread_key_create(ptr @key, ptr null)
  ret i32 %status
}

; Calls `entry(frame)`, with `ledger` as that of this thread. It returns after a failure too.
define void @pyopt.run(ptr %entry, ptr %frame, ptr %ledger) {
  %escape = alloca [128 x i64], align 16
  %escape.at = getelementptr %ledger, ptr %ledger, i64 0, i32 3
  store ptr %escape, ptr %escape.at
  %key = load i64, ptr @key
  %outer = call ptr @pthread_getspecific(i64 %key)
  call i32 @pthread_setspecific(i64 %key, ptr %ledger)
  %jumped = call i32 @_setjmp(ptr %escape)
  %is.first = icmp eq i32 %jumped, 0
  br i1 %is.first, label %enter, label %leave

enter:
  call void %entry(ptr %frame)
  br label %leave

leave:
  call i32 @pthread_setspecific(i64 %key, ptr %outer)
  ret void
}

define private ptr @current_ledger() {
  %key = load i64, ptr @key
  %ledger = call ptr @pthread_getspecific(i64 %key)
  ret ptr %ledger
}

; A positive reason is the number of a place in the program.
define void @pyopt.fail(i64 %reason, ptr %message) noreturn {
  %ledger = call ptr @current_ledger()
  %reason.at = getelementptr %ledger, ptr %ledger, i64 0, i32 1
  store i64 %reason, ptr %reason.at
  %message.at = getelementptr %ledger, ptr %ledger, i64 0, i32 2
  store ptr %message, ptr %message.at
  %escape.at = getelementptr %ledger, ptr %ledger, i64 0, i32 3
  %escape = load ptr, ptr %escape.at
  call void @_longjmp(ptr %escape, i32 1)
  unreachable
}

@out_of_memory = private constant [34 x i8] c"the program has run out of memory\00"
@invalid_free = private constant [54 x i8] c"the program frees memory that is not live on its heap\00"

define ptr @pyopt.aligned_alloc(i64 %wanted, i64 %size) {
  %alignment = call i64 @llvm.umax.i64(i64 %wanted, i64 16)
  %slack = call i64 @llvm.uadd.sat.i64(i64 %alignment, i64 32)
  %total = call i64 @llvm.uadd.sat.i64(i64 %size, i64 %slack)
  %start = call ptr @malloc(i64 %total)
  %is.refused = icmp eq ptr %start, null
  br i1 %is.refused, label %refused, label %link

refused:
  call void @pyopt.fail(i64 -1, ptr @out_of_memory)
  unreachable

link:
  %latest = getelementptr i8, ptr %start, i64 %slack
  %mask = sub i64 0, %alignment
  %data = call ptr @llvm.ptrmask.p0.i64(ptr %latest, i64 %mask)
  %header = getelementptr %header, ptr %data, i64 -1
  %head = call ptr @current_ledger()
  %last = load ptr, ptr %head
  call void @join(ptr %last, ptr %header)
  call void @join(ptr %header, ptr %head)
  %start.at = getelementptr %header, ptr %header, i64 0, i32 2
  store ptr %start, ptr %start.at
  %seal.at = getelementptr %header, ptr %header, i64 0, i32 3
  %seal = call i64 @seal(ptr %data)
  store i64 %seal, ptr %seal.at
  ret ptr %data
}

define ptr @pyopt.malloc(i64 %size) {
  %data = call ptr @pyopt.aligned_alloc(i64 16, i64 %size)
  ret ptr %data
}

; LLVM turns `malloc` and `memset` into this.
define ptr @pyopt.calloc(i64 %count, i64 %each) {
  %size = call i64 @llvm.umul.fix.sat.i64(i64 %count, i64 %each, i32 0)
  %data = call ptr @pyopt.malloc(i64 %size)
  call void @llvm.memset.p0.i64(ptr %data, i8 0, i64 %size, i1 false)
  ret ptr %data
}

define void @pyopt.free(ptr %data) {
  %address = ptrtoint ptr %data to i64
  ; The second is what a descriptor of a global has for its allocated pointer.
  switch i64 %address, label %check [ i64 0, label %done  i64 u0x0DEADBEEF, label %invalid ]

check:
  %header = getelementptr %header, ptr %data, i64 -1
  %seal.at = getelementptr %header, ptr %header, i64 0, i32 3
  %found = load i64, ptr %seal.at
  %seal = call i64 @seal(ptr %data)
  %is.live = icmp eq i64 %found, %seal
  br i1 %is.live, label %unlink, label %invalid

invalid:
  call void @pyopt.fail(i64 -1, ptr @invalid_free)
  unreachable

unlink:
  store volatile i64 0, ptr %seal.at
  %previous = load ptr, ptr %header
  %next.at = getelementptr %header, ptr %header, i64 0, i32 1
  %next = load ptr, ptr %next.at
  call void @join(ptr %previous, ptr %next)
  %start.at = getelementptr %header, ptr %header, i64 0, i32 2
  %start = load ptr, ptr %start.at
  call void @free(ptr %start)
  br label %done

done:
  ret void
}

define private void @join(ptr %first, ptr %second) {
  %next.at = getelementptr %header, ptr %first, i64 0, i32 1
  store ptr %second, ptr %next.at
  store ptr %first, ptr %second
  ret void
}

; What the header of a live allocation holds, and other memory is most unlikely to.
define private i64 @seal(ptr %data) {
  %address = ptrtoint ptr %data to i64
  %seal = xor i64 %address, u0x5EA1ED0FF1CE5EA1
  ret i64 %seal
}
