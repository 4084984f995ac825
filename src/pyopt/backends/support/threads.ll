; The native engine's pool of threads. It does one job at a time; a caller that finds it taken works alone.

; Opaque to us, and large enough on every system.
@lock = private global [16 x i64] zeroinitializer
@work.offered = private global [16 x i64] zeroinitializer
@work.finished = private global [16 x i64] zeroinitializer

; A function of (frame, part, parts), its frame, the parts, the next part that no thread has taken, and the ledger.
%job = type { ptr, ptr, i64, i64, ptr }

; These are guarded by the lock.
@job = private global ptr null
@workers = private global i64 0
@vacancies = private global i64 0 ; how many more workers may join the job
@busy = private global i64 0      ; how many have joined and not yet left

declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_attr_init(ptr)
declare i32 @pthread_attr_setstacksize(ptr, i64)
declare i32 @pthread_attr_destroy(ptr)
declare i32 @pthread_mutex_init(ptr, ptr)
declare i32 @pthread_mutex_lock(ptr)
declare i32 @pthread_mutex_unlock(ptr)
declare i32 @pthread_cond_init(ptr, ptr)
declare i32 @pthread_cond_wait(ptr, ptr)
declare i32 @pthread_cond_broadcast(ptr)

; From runtime.ll.
declare void @pyopt.attempt(ptr, ptr, ptr, i64)
declare void @pyopt.escape() noreturn
declare i1 @pyopt.has_failed()
declare ptr @pyopt.ledger()
declare ptr @pyopt.part()
declare i64 @pyopt.limit()
declare i64 @pyopt.fresh_limit(ptr)
declare i64 @pyopt.stack_size(ptr)

; Only for a process in which no worker runs.
define void @pyopt.empty_pool() {
  call i32 @pthread_mutex_init(ptr @lock, ptr null)
  call i32 @pthread_cond_init(ptr @work.offered, ptr null)
  call i32 @pthread_cond_init(ptr @work.finished, ptr null)
  store ptr null, ptr @job
  store i64 0, ptr @workers
  store i64 0, ptr @vacancies
  store i64 0, ptr @busy
  ret void
}

; There are several parts for each thread, so that one which starts late or runs slowly holds up no other.
; If a part fails, the caller leaves once every worker has.
define void @pyopt.share(ptr %task, ptr %frame, i64 %threads) {
  %job = alloca %job
  %parts = mul i64 %threads, 8
  %with.task = insertvalue %job zeroinitializer, ptr %task, 0
  %with.frame = insertvalue %job %with.task, ptr %frame, 1
  %with.parts = insertvalue %job %with.frame, i64 %parts, 2
  %ledger = call ptr @pyopt.ledger()
  %whole = insertvalue %job %with.parts, ptr %ledger, 4
  store %job %whole, ptr %job
  call i32 @pthread_mutex_lock(ptr @lock)
  %current = load ptr, ptr @job
  %is.free = icmp eq ptr %current, null
  br i1 %is.free, label %offer, label %alone

alone:
  call i32 @pthread_mutex_unlock(ptr @lock)
  call void %task(ptr %frame, i64 0, i64 1)
  ret void

offer:
  %helpers = sub i64 %threads, 1
  call void @hire(i64 %helpers, ptr %ledger)
  store ptr %job, ptr @job
  store i64 %helpers, ptr @vacancies
  call i32 @pthread_mutex_unlock(ptr @lock)
  call i32 @pthread_cond_broadcast(ptr @work.offered)
  %limit = call i64 @pyopt.limit()
  call void @pyopt.attempt(ptr @take_parts, ptr %job, ptr %ledger, i64 %limit)
  call i32 @pthread_mutex_lock(ptr @lock)
  store i64 0, ptr @vacancies
  br label %check

check:
  %busy = load i64, ptr @busy
  %is.done = icmp eq i64 %busy, 0
  br i1 %is.done, label %done, label %wait

wait:
  call i32 @pthread_cond_wait(ptr @work.finished, ptr @lock)
  br label %check

done:
  store ptr null, ptr @job
  call i32 @pthread_mutex_unlock(ptr @lock)
  %has.failed = call i1 @pyopt.has_failed()
  br i1 %has.failed, label %escape, label %return

escape:
  call void @pyopt.escape()
  unreachable

return:
  ret void
}

; Starts workers until there are so many, or the system refuses.
define private void @hire(i64 %wanted, ptr %ledger) {
  %thread = alloca ptr
  %attributes = alloca [16 x i64]
  call i32 @pthread_attr_init(ptr %attributes)
  %size = call i64 @pyopt.stack_size(ptr %ledger)
  %refusal = call i32 @pthread_attr_setstacksize(ptr %attributes, i64 %size)
  %is.sized = icmp eq i32 %refusal, 0
  br i1 %is.sized, label %check, label %done

check:
  %workers = load i64, ptr @workers
  %is.enough = icmp uge i64 %workers, %wanted
  br i1 %is.enough, label %done, label %start

start:
  %status = call i32 @pthread_create(ptr %thread, ptr %attributes, ptr @work, ptr null)
  %is.started = icmp eq i32 %status, 0
  br i1 %is.started, label %count, label %done

count:
  call void @change(ptr @workers, i64 1)
  br label %check

done:
  call i32 @pthread_attr_destroy(ptr %attributes)
  ret void
}

define private ptr @work(ptr %unused) {
  call i32 @pthread_mutex_lock(ptr @lock)
  br label %check

check:
  %vacancies = load i64, ptr @vacancies
  %is.wanted = icmp ne i64 %vacancies, 0
  br i1 %is.wanted, label %join, label %wait

wait:
  call i32 @pthread_cond_wait(ptr @work.offered, ptr @lock)
  br label %check

join:
  call void @change(ptr @vacancies, i64 -1)
  call void @change(ptr @busy, i64 1)
  %job = load ptr, ptr @job
  call i32 @pthread_mutex_unlock(ptr @lock)
  %ledger.at = getelementptr %job, ptr %job, i64 0, i32 4
  %ledger = load ptr, ptr %ledger.at
  %limit = call i64 @pyopt.fresh_limit(ptr %ledger)
  call void @pyopt.attempt(ptr @take_parts, ptr %job, ptr %ledger, i64 %limit)
  call i32 @pthread_mutex_lock(ptr @lock)
  call void @change(ptr @busy, i64 -1)
  call i32 @pthread_cond_broadcast(ptr @work.finished)
  br label %check
}

define private void @take_parts(ptr %job) {
  %task = load ptr, ptr %job
  %frame.at = getelementptr %job, ptr %job, i64 0, i32 1
  %frame = load ptr, ptr %frame.at
  %parts.at = getelementptr %job, ptr %job, i64 0, i32 2
  %parts = load i64, ptr %parts.at
  %next.at = getelementptr %job, ptr %job, i64 0, i32 3
  %part.at = call ptr @pyopt.part()
  br label %check

check:
  %has.failed = call i1 @pyopt.has_failed()
  br i1 %has.failed, label %done, label %take

take:
  %part = atomicrmw add ptr %next.at, i64 1 monotonic
  %is.left = icmp ult i64 %part, %parts
  br i1 %is.left, label %run, label %done

run:
  store i64 %part, ptr %part.at
  call void %task(ptr %frame, i64 %part, i64 %parts)
  br label %check

done:
  ret void
}

define private void @change(ptr %counter, i64 %by) {
  %old = load i64, ptr %counter
  %new = add i64 %old, %by
  store i64 %new, ptr %counter
  ret void
}
