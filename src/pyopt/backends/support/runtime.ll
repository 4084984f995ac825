; The native engine's runtime: entering and leaving a call, its stack, and its heap. `native/call_memory.py` mirrors the types.

; Precedes each allocation, and links it into the ring of its ledger: previous, next, start from libc, seal.
%header = type { ptr, ptr, ptr, i64 }
; What the threads of a call share: the ring's head, why the call failed, the message for that, the part of a divided
; call that failed, a spin lock for all of these, the size of a stack and of the reserve at its end, a spare %lock, and
; the %blocks that this call and the one before have freed.
%ledger = type { %header, i64, ptr, i64, i64, i64, i64, ptr, ptr, ptr }

; Starts what libc has given: the next in a list of spare blocks, and the size. A large block is kept when it is freed,
; or the next call would have to fault all its pages in again.
%block = type { ptr, i64 }
; The lock of a watched allocation: the one handle that opens it, and the allocation or else the next spare lock. A
; handle has its sign bit set, 15 bits of key, and the address of its lock.
%lock = type { i64, ptr }
; What each thread has for itself: its ledger, where a failure jumps to, the start of its stack's reserve, and its part.
%context = type { ptr, ptr, i64, i64 }

@key = private global i64 0

declare i32 @pthread_key_create(ptr, ptr)
declare ptr @pthread_getspecific(i64)
declare i32 @pthread_setspecific(i64, ptr)
declare i32 @sched_yield()
declare i32 @_setjmp(ptr) returns_twice
declare void @_longjmp(ptr, i32) noreturn
declare ptr @malloc(i64)
declare void @free(ptr)

define i32 @pyopt.start() {
  %status = call i32 @pthread_key_create(ptr @key, ptr null)
  ret i32 %status
}

; Calls `entry(frame)` on the stack that ends at `top`. It returns after a failure too.
define void @pyopt.run(ptr %entry, ptr %frame, ptr %ledger, ptr %top) {
  %own = call ptr @llvm.stacksave.p0()
  ; With an alloca of unknown size, this function's locals are addressed without the stack pointer.
  %address = ptrtoint ptr %top to i64
  %nothing = and i64 %address, 15
  %dynamic = alloca i8, i64 %nothing
  call void @llvm.stackrestore.p0(ptr %top)
  %limit = call i64 @pyopt.fresh_limit(ptr %ledger)
  call void @pyopt.attempt(ptr %entry, ptr %frame, ptr %ledger, i64 %limit)
  call void @llvm.stackrestore.p0(ptr %own)
  ret void
}

; Where the reserve starts, for a thread that stands near the top of its stack.
define i64 @pyopt.fresh_limit(ptr %ledger) {
  %here = call i64 @stack_pointer()
  %size = call i64 @pyopt.stack_size(ptr %ledger)
  %reserve.at = getelementptr %ledger, ptr %ledger, i64 0, i32 6
  %reserve = load i64, ptr %reserve.at
  %bottom = sub i64 %here, %size
  %limit = add i64 %bottom, %reserve
  ret i64 %limit
}

define i64 @pyopt.stack_size(ptr %ledger) {
  %size.at = getelementptr %ledger, ptr %ledger, i64 0, i32 5
  %size = load i64, ptr %size.at
  ret i64 %size
}

; Calls `function(argument)` in a new context, so that a failure on this thread comes back here.
define void @pyopt.attempt(ptr %function, ptr %argument, ptr %ledger, i64 %limit) {
  %escape = alloca [128 x i64], align 16
  %context = alloca %context
  %with.ledger = insertvalue %context zeroinitializer, ptr %ledger, 0
  %with.escape = insertvalue %context %with.ledger, ptr %escape, 1
  %whole = insertvalue %context %with.escape, i64 %limit, 2
  store %context %whole, ptr %context
  %key = load i64, ptr @key
  %outer = call ptr @pthread_getspecific(i64 %key)
  call i32 @pthread_setspecific(i64 %key, ptr %context)
  %jumped = call i32 @_setjmp(ptr %escape)
  %is.first = icmp eq i32 %jumped, 0
  br i1 %is.first, label %enter, label %leave

enter:
  call void %function(ptr %argument)
  br label %leave

leave:
  call i32 @pthread_setspecific(i64 %key, ptr %outer)
  ret void
}

define private ptr @context() {
  %key = load i64, ptr @key
  %context = call ptr @pthread_getspecific(i64 %key)
  ret ptr %context
}

define ptr @pyopt.ledger() {
  %context = call ptr @context()
  %ledger = load ptr, ptr %context
  ret ptr %ledger
}

define i64 @pyopt.limit() {
  %context = call ptr @context()
  %limit.at = getelementptr %context, ptr %context, i64 0, i32 2
  %limit = load i64, ptr %limit.at
  ret i64 %limit
}

define ptr @pyopt.part() {
  %context = call ptr @context()
  %part.at = getelementptr %context, ptr %context, i64 0, i32 3
  ret ptr %part.at
}

define private ptr @lock_ledger() {
entry:
  %ledger = call ptr @pyopt.ledger()
  %lock = getelementptr %ledger, ptr %ledger, i64 0, i32 4
  br label %try

try:
  %held = atomicrmw xchg ptr %lock, i64 1 acquire
  %is.free = icmp eq i64 %held, 0
  br i1 %is.free, label %done, label %wait

wait:
  call i32 @sched_yield()
  br label %try

done:
  ret ptr %ledger
}

define private void @unlock_ledger(ptr %ledger) {
  %lock = getelementptr %ledger, ptr %ledger, i64 0, i32 4
  store atomic i64 0, ptr %lock release, align 8
  ret void
}

; A positive reason is the number of a place in the program. Of the failures in a divided call, that of the lowest
; part is kept, which is the one that a single thread would meet.
define void @pyopt.fail(i64 %reason, ptr %message) noreturn {
  %part.at = call ptr @pyopt.part()
  %part = load i64, ptr %part.at
  %ledger = call ptr @lock_ledger()
  %failed.at = getelementptr %ledger, ptr %ledger, i64 0, i32 3
  %failed = load i64, ptr %failed.at
  %has.failed = call i1 @pyopt.has_failed()
  %is.later = icmp uge i64 %part, %failed
  %is.beaten = and i1 %has.failed, %is.later
  br i1 %is.beaten, label %leave, label %record

record:
  store i64 %part, ptr %failed.at
  %reason.at = getelementptr %ledger, ptr %ledger, i64 0, i32 1
  store atomic i64 %reason, ptr %reason.at monotonic, align 8
  %message.at = getelementptr %ledger, ptr %ledger, i64 0, i32 2
  store ptr %message, ptr %message.at
  br label %leave

leave:
  call void @unlock_ledger(ptr %ledger)
  call void @pyopt.escape()
  unreachable
}

define i1 @pyopt.has_failed() {
  %ledger = call ptr @pyopt.ledger()
  %reason.at = getelementptr %ledger, ptr %ledger, i64 0, i32 1
  %reason = load atomic i64, ptr %reason.at monotonic, align 8
  %has.failed = icmp ne i64 %reason, 0
  ret i1 %has.failed
}

; Returns from this thread's innermost `pyopt.attempt`.
define void @pyopt.escape() noreturn {
  %context = call ptr @context()
  %escape.at = getelementptr %context, ptr %context, i64 0, i32 1
  %escape = load ptr, ptr %escape.at
  call void @_longjmp(ptr %escape, i32 1)
  unreachable
}

define private i64 @stack_pointer() {
  %pointer = call ptr @llvm.stacksave.p0()
  %address = ptrtoint ptr %pointer to i64
  ret i64 %address
}

; Gives `count` back if the stack has room for so many elements, and fails for `reason` otherwise.
define i64 @pyopt.claim_stack(i64 %count, i64 %each, i64 %reason) {
  %size = call i64 @llvm.umul.fix.sat.i64(i64 %count, i64 %each, i32 0)
  %here = call i64 @stack_pointer()
  %lowest = call i64 @llvm.usub.sat.i64(i64 %here, i64 %size)
  %limit = call i64 @pyopt.limit()
  %fits = icmp uge i64 %lowest, %limit
  br i1 %fits, label %done, label %overflow

overflow:
  call void @pyopt.fail(i64 %reason, ptr null)
  unreachable

done:
  ret i64 %count
}

@out_of_memory = private constant [34 x i8] c"the program has run out of memory\00"
@invalid_free = private constant [54 x i8] c"the program frees memory that is not live on its heap\00"

define ptr @pyopt.aligned_alloc(i64 %wanted, i64 %size) {
  %alignment = call i64 @llvm.umax.i64(i64 %wanted, i64 16)
  %slack = call i64 @llvm.uadd.sat.i64(i64 %alignment, i64 48)
  %total = call i64 @llvm.uadd.sat.i64(i64 %size, i64 %slack)
  %start = call ptr @take_block(i64 %total)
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
  %head = call ptr @lock_ledger()
  %last = load ptr, ptr %head
  call void @join(ptr %last, ptr %header)
  call void @join(ptr %header, ptr %head)
  call void @unlock_ledger(ptr %head)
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

define ptr @pyopt.watch(ptr %data) {
  %is.handle = call i1 @is_handle(ptr %data)
  br i1 %is.handle, label %same, label %take

same:
  ret ptr %data

take:
  %ledger = call ptr @lock_ledger()
  %spare.at = getelementptr %ledger, ptr %ledger, i64 0, i32 7
  %spare = load ptr, ptr %spare.at
  %has.none = icmp eq ptr %spare, null
  br i1 %has.none, label %make, label %reuse

reuse:
  %next.at = getelementptr %lock, ptr %spare, i64 0, i32 1
  %next = load ptr, ptr %next.at
  store ptr %next, ptr %spare.at
  call void @unlock_ledger(ptr %ledger)
  br label %fill

make:
  call void @unlock_ledger(ptr %ledger)
  %new = call ptr @pyopt.malloc(i64 16)
  %address = ptrtoint ptr %new to i64
  %first = or i64 %address, u0x8000000000000000
  store i64 %first, ptr %new
  br label %fill

fill:
  %lock = phi ptr [ %spare, %reuse ], [ %new, %make ]
  %data.at = getelementptr %lock, ptr %lock, i64 0, i32 1
  store ptr %data, ptr %data.at
  %handle = load ptr, ptr %lock
  ret ptr %handle
}

; A pointer that is no handle counts as live.
define i1 @pyopt.is_live(ptr %handle) {
  %is.handle = call i1 @is_handle(ptr %handle)
  br i1 %is.handle, label %try, label %plain

plain:
  ret i1 true

try:
  %lock = call ptr @llvm.ptrmask.p0.i64(ptr %handle, i64 u0xFFFFFFFFFFFF)
  %valid = load ptr, ptr %lock
  %opens = icmp eq ptr %valid, %handle
  ret i1 %opens
}

define private i1 @is_handle(ptr %pointer) {
  %is.handle = icmp slt ptr %pointer, null
  ret i1 %is.handle
}

define void @pyopt.free(ptr %pointer) {
  %is.live = call i1 @pyopt.is_live(ptr %pointer)
  br i1 %is.live, label %sort, label %invalid

invalid:
  call void @pyopt.fail(i64 -1, ptr @invalid_free)
  unreachable

sort:
  %is.handle = call i1 @is_handle(ptr %pointer)
  br i1 %is.handle, label %change, label %plain

plain:
  call void @release(ptr %pointer)
  ret void

change:
  %lock = call ptr @llvm.ptrmask.p0.i64(ptr %pointer, i64 u0xFFFFFFFFFFFF)
  %data.at = getelementptr %lock, ptr %lock, i64 0, i32 1
  %data = load ptr, ptr %data.at
  call void @release(ptr %data)
  %next = getelementptr i8, ptr %pointer, i64 u0x1000000000000
  store ptr %next, ptr %lock
  ; A lock that has run out of keys is not used again.
  %has.keys = call i1 @is_handle(ptr %next)
  br i1 %has.keys, label %keep, label %done

keep:
  %ledger = call ptr @lock_ledger()
  %spare.at = getelementptr %ledger, ptr %ledger, i64 0, i32 7
  %spare = load ptr, ptr %spare.at
  store ptr %spare, ptr %data.at
  store ptr %lock, ptr %spare.at
  call void @unlock_ledger(ptr %ledger)
  br label %done

done:
  ret void
}

define private void @release(ptr %data) {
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
  %ledger = call ptr @lock_ledger()
  %previous = load ptr, ptr %header
  %next.at = getelementptr %header, ptr %header, i64 0, i32 1
  %next = load ptr, ptr %next.at
  call void @join(ptr %previous, ptr %next)
  call void @unlock_ledger(ptr %ledger)
  %start.at = getelementptr %header, ptr %header, i64 0, i32 2
  %start = load ptr, ptr %start.at
  call void @give_block(ptr %start)
  br label %done

done:
  ret void
}

; Large sizes are rounded up to a sixteenth of a power of two, so that a block serves again when a dynamic size grows.
define private ptr @take_block(i64 %wanted) {
entry:
  %is.large = icmp uge i64 %wanted, 32768
  br i1 %is.large, label %search, label %fresh
search:
  %zeros = call i64 @llvm.ctlz.i64(i64 %wanted, i1 true)
  %slack = lshr i64 u0x07FFFFFFFFFFFFFF, %zeros
  %rounded = or i64 %wanted, %slack
  %ledger = call ptr @lock_ledger()
  %recent.at = getelementptr %ledger, ptr %ledger, i64 0, i32 8
  %recent = call ptr @unlink_block(ptr %recent.at, i64 %rounded)
  %has.recent = icmp ne ptr %recent, null
  br i1 %has.recent, label %searched, label %older
older:
  %old.at = getelementptr %ledger, ptr %ledger, i64 0, i32 9
  %old = call ptr @unlink_block(ptr %old.at, i64 %rounded)
  br label %searched
searched:
  %spare = phi ptr [ %recent, %search ], [ %old, %older ]
  call void @unlock_ledger(ptr %ledger)
  %has.spare = icmp ne ptr %spare, null
  br i1 %has.spare, label %done, label %fresh
fresh:
  %size = phi i64 [ %wanted, %entry ], [ %rounded, %searched ]
  %new = call ptr @malloc(i64 %size)
  %is.refused = icmp eq ptr %new, null
  br i1 %is.refused, label %done, label %label
label:
  %size.at = getelementptr %block, ptr %new, i64 0, i32 1
  store i64 %size, ptr %size.at
  br label %done
done:
  %taken = phi ptr [ %spare, %searched ], [ null, %fresh ], [ %new, %label ]
  ret ptr %taken
}

; Takes the first block of a list that has at least this size and less than twice as much.
define private ptr @unlink_block(ptr %list, i64 %wanted) {
entry:
  br label %next
next:
  %link = phi ptr [ %list, %entry ], [ %block, %try ]
  %block = load ptr, ptr %link
  %is.end = icmp eq ptr %block, null
  br i1 %is.end, label %done, label %try
try:
  %size.at = getelementptr %block, ptr %block, i64 0, i32 1
  %size = load i64, ptr %size.at
  %excess = sub i64 %size, %wanted
  %fits = icmp ult i64 %excess, %wanted
  br i1 %fits, label %take, label %next
take:
  %rest = load ptr, ptr %block
  store ptr %rest, ptr %link
  br label %done
done:
  ret ptr %block
}

; Keeps a large block, but at most 32 of them: a loop whose buffer grows must not hold on to every size that it had.
define private void @give_block(ptr %block) {
entry:
  %size.at = getelementptr %block, ptr %block, i64 0, i32 1
  %size = load i64, ptr %size.at
  %is.large = icmp uge i64 %size, 32768
  br i1 %is.large, label %keep, label %drop
keep:
  %ledger = call ptr @lock_ledger()
  %list = getelementptr %ledger, ptr %ledger, i64 0, i32 8
  %first = load ptr, ptr %list
  store ptr %first, ptr %block
  store ptr %block, ptr %list
  br label %walk
walk:
  %link = phi ptr [ %block, %keep ], [ %last, %walk ]
  %count = phi i64 [ 1, %keep ], [ %more, %walk ]
  %last = load ptr, ptr %link
  %more = add i64 %count, 1
  %is.end = icmp eq ptr %last, null
  %is.full = icmp eq i64 %count, 32
  %stops = or i1 %is.end, %is.full
  br i1 %stops, label %cut, label %walk
cut:
  store ptr null, ptr %link
  call void @unlock_ledger(ptr %ledger)
  br label %drop
drop:
  %dropped = phi ptr [ %block, %entry ], [ %last, %cut ]
  call void @free(ptr %dropped)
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
