// Every form of the LLVM dialect's syntax. It is also valid as LLVM IR, once translated.
llvm.mlir.global internal constant @text("a \22quote\22\0A\00") {addr_space = 0 : i32}
llvm.mlir.global private unnamed_addr constant @table(dense<[[1, 2], [3, -4]]> : tensor<2x2xi32>) {alignment = 64 : i64} : !llvm.array<2 x array<2 x i32>>
llvm.mlir.global weak_odr hidden thread_local local_unnamed_addr @counter(3 : i64) {dso_local, section = "mine"} : i64
llvm.mlir.global @elsewhere() {addr_space = 3 : i32} : !llvm.array<0 x f16>
llvm.mlir.global common @zeroed(0.0 : f32) : f32
llvm.mlir.global linkonce @rows(dense<1.5> : tensor<3x4xf32>) : !llvm.array<3 x vector<4xf32>>
llvm.mlir.global internal @"odd name"() : !llvm.struct<packed (i8, ptr)> {
  %0 = llvm.mlir.undef : !llvm.struct<packed (i8, ptr)>
  %1 = llvm.mlir.addressof @table : !llvm.ptr
  %2 = llvm.getelementptr %1[0, 1] : (!llvm.ptr) -> !llvm.ptr, !llvm.array<2 x array<2 x i32>>
  %3 = llvm.insertvalue %2, %0[1] : !llvm.struct<packed (i8, ptr)>
  llvm.return %3 : !llvm.struct<packed (i8, ptr)>
}
llvm.func @printf(!llvm.ptr {llvm.noalias}, ...) -> i32
llvm.func @named(!llvm.struct<"pair", (i32, !llvm.ptr<1>)>, !llvm.struct<()>, vector<2x!llvm.ptr>, !llvm.array<2 x vector<2x!llvm.ptr>>) -> (!llvm.ptr {llvm.nonnull, llvm.align = 8 : i64})
llvm.func @erff(f32) -> f32 attributes {memory_effects = #llvm.memory_effects<other = none, argMem = read, inaccessibleMem = none, errnoMem = write, targetMem0 = none, targetMem1 = readwrite>, no_unwind, sym_visibility = "private", will_return}
llvm.func internal fastcc @quick() attributes {always_inline, passthrough = ["nofree", ["a", "b"]]} {
  llvm.return
}
llvm.func weak protected unnamed_addr @seen() attributes {alignment = 16 : i64, no_inline, section = "code", target_cpu = "generic"} {
  llvm.unreachable
}
llvm.func @constants() {
  %0 = llvm.mlir.constant(5 : index) : i64
  %1 = llvm.mlir.constant(true) : i1
  %2 = llvm.mlir.constant(0xFF800000 : f32) : f32
  %3 = llvm.mlir.constant(dense<[1, 2]> : vector<2xindex>) : vector<2xi64>
  %4 = llvm.mlir.constant(dense<2.0> : vector<2x3xbf16>) : !llvm.array<2 x vector<3xbf16>>
  %5 = llvm.mlir.constant("ab") : !llvm.array<2 x i8>
  %6 = llvm.mlir.constant([1.0 : f32, 2 : i32]) : !llvm.struct<(f32, i32)>
  %7 = llvm.mlir.constant(1.0 : f8E4M3FN) : i8
  %8 = llvm.mlir.constant(dense<3> : vector<i32>) : vector<1xi32>
  %9 = llvm.mlir.zero : !llvm.ptr<3>
  %10 = llvm.mlir.poison : vector<2xf32>
  %11 = llvm.mlir.addressof @elsewhere : !llvm.ptr<3>
  llvm.return
}
llvm.func @arithmetic(%i: i32, %f: f32, %v: vector<4xf32>, %p: !llvm.ptr) -> i1 {
  %0 = llvm.add %i, %i overflow<nsw, nuw> : i32
  %1 = llvm.sub %i, %i overflow<nuw> {note} : i32
  %2 = llvm.mul %i, %i : i32
  %3 = llvm.shl %i, %i overflow<nsw> : i32
  %4 = llvm.sdiv exact %i, %i : i32
  %5 = llvm.udiv %i, %i : i32
  %6 = llvm.srem %i, %i : i32
  %7 = llvm.urem %i, %i : i32
  %8 = llvm.lshr exact %i, %i : i32
  %9 = llvm.ashr %i, %i : i32
  %10 = llvm.and %i, %i : i32
  %11 = llvm.or disjoint %i, %i : i32
  %12 = llvm.xor %i, %i : i32
  %13 = llvm.fadd %f, %f {fastmathFlags = #llvm.fastmath<fast>} : f32
  %14 = llvm.fsub %v, %v {fastmathFlags = #llvm.fastmath<reassoc, nnan, afn, contract>} : vector<4xf32>
  %15 = llvm.fmul %f, %f : f32
  %16 = llvm.fdiv %f, %f : f32
  %17 = llvm.frem %f, %f : f32
  %18 = llvm.fneg %f : f32
  %19 = llvm.icmp "ule" %p, %p : !llvm.ptr
  %20 = llvm.fcmp "_true" %v, %v {fastmathFlags = #llvm.fastmath<nnan>} : vector<4xf32>
  %21 = llvm.fcmp "une" %f, %f : f32
  %22 = llvm.select %20, %v, %v : vector<4xi1>, vector<4xf32>
  %23 = llvm.freeze %i : i32
  %24 = llvm.trunc %i overflow<nsw> : i32 to i8
  %25 = llvm.zext nneg %i : i32 to i64
  %26 = llvm.sext %i : i32 to i64
  %27 = llvm.fpext %v : vector<4xf32> to vector<4xf64>
  %28 = llvm.fptrunc %f : f32 to f16
  %29 = llvm.sitofp %i : i32 to f32
  %30 = llvm.uitofp nneg %i : i32 to f32
  %31 = llvm.fptosi %f : f32 to i8
  %32 = llvm.fptoui %f : f32 to i8
  %33 = llvm.ptrtoint %p : !llvm.ptr to i64
  %34 = llvm.inttoptr %33 : i64 to !llvm.ptr
  %35 = llvm.bitcast %v : vector<4xf32> to i128
  %36 = llvm.addrspacecast %p : !llvm.ptr to !llvm.ptr<1>
  llvm.return %19 : i1
}
llvm.func @memory(%p: !llvm.ptr, %n: i64, %i: i32, %f: f32, %lanes: vector<2xi64>) {
  %0 = llvm.alloca %n x f32 {alignment = 16 : i64} : (i64) -> !llvm.ptr
  %1 = llvm.alloca %i x !llvm.struct<(ptr, i64)> : (i32) -> !llvm.ptr
  %2 = llvm.getelementptr inbounds|nuw %p[%n] : (!llvm.ptr, i64) -> !llvm.ptr, f32
  %3 = llvm.getelementptr nusw %p[-1, 1, %i] : (!llvm.ptr, i32) -> !llvm.ptr, !llvm.struct<(i8, array<4 x f32>)>
  %4 = llvm.getelementptr inbounds %p[%lanes] : (!llvm.ptr, vector<2xi64>) -> vector<2x!llvm.ptr>, i8
  %5 = llvm.load %p : !llvm.ptr -> f32
  %6 = llvm.load volatile %p atomic syncscope("singlethread") acquire {alignment = 4 : i64} : !llvm.ptr -> i32
  %7 = llvm.load %p invariant {nontemporal} : !llvm.ptr -> vector<4xf32>
  llvm.store %f, %p {nontemporal} : f32, !llvm.ptr
  llvm.store volatile %i, %p atomic seq_cst {alignment = 4 : i64} : i32, !llvm.ptr
  %8 = llvm.atomicrmw fmaximum %p, %f acq_rel : !llvm.ptr, f32
  %9 = llvm.atomicrmw volatile _and %p, %i syncscope("singlethread") monotonic {alignment = 4 : i64} : !llvm.ptr, i32
  %10 = llvm.cmpxchg weak volatile %p, %i, %i acq_rel monotonic : !llvm.ptr, i32
  llvm.fence syncscope("singlethread") release
  llvm.return
}
llvm.func @aggregates(%s: !llvm.struct<(i32, array<2 x vector<4xf32>>)>, %i: i32) {
  %0 = llvm.extractvalue %s[1, 0] : !llvm.struct<(i32, array<2 x vector<4xf32>>)>
  %1 = llvm.insertvalue %i, %s[0] {note} : !llvm.struct<(i32, array<2 x vector<4xf32>>)>
  %2 = llvm.extractelement %0[%i : i32] : vector<4xf32>
  %3 = llvm.insertelement %2, %0[%i : i32] : vector<4xf32>
  %4 = llvm.shufflevector %0, %3 [7, -1, 0] : vector<4xf32>
  llvm.return
}
llvm.func @control(%c: i1, %i: i32, %j: i32, %p: !llvm.ptr) {
  llvm.cond_br %c weights([1, 9]), ^bb1(%i : i32), ^bb1(%j : i32)
^bb1(%k: i32):
  llvm.switch %k : i32, ^bb2 [
    -1: ^bb1(%i : i32),
    4: ^bb3
  ]
^bb2:
  llvm.switch %k : i32, ^bb1(%j : i32) [
  ]
^bb3:
  %0 = llvm.call @printf(%p, %i) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, i32) -> i32
  llvm.call fastcc tail @quick() {no_unwind} : () -> ()
  %1 = llvm.call %p(%i) {fastmathFlags = #llvm.fastmath<nsz>} : !llvm.ptr, (i32 {llvm.signext}) -> (f32 {llvm.noundef})
  llvm.call %p(%i) vararg(!llvm.func<void (...)>) : !llvm.ptr, (i32) -> ()
  %2 = llvm.call_intrinsic "llvm.canonicalize.f32"(%1) : (f32) -> f32
  llvm.br ^bb2
^bb4(%dead: f32):
  llvm.return
}
llvm.func @intrinsics(%i: i32, %f: f32, %v: vector<4xf32>, %w: vector<4xi32>, %m: vector<4xi1>, %p: !llvm.ptr, %c: i1, %b: i8) {
  %0 = llvm.intr.sqrt(%v) {fastmathFlags = #llvm.fastmath<afn>} : (vector<4xf32>) -> vector<4xf32>
  %1 = llvm.intr.maximum(%f, %f) : (f32, f32) -> f32
  %2 = llvm.intr.fmuladd(%f, %f, %f) : (f32, f32, f32) -> f32
  %3 = llvm.intr.powi(%f, %i) : (f32, i32) -> f32
  %4 = llvm.intr.smax(%i, %i) : (i32, i32) -> i32
  %5 = llvm.intr.ctpop(%w) : (vector<4xi32>) -> vector<4xi32>
  %6 = "llvm.intr.abs"(%i) <{is_int_min_poison = false}> : (i32) -> i32
  %7 = "llvm.intr.ctlz"(%i) <{is_zero_poison = true}> : (i32) -> i32
  %8 = "llvm.intr.is.fpclass"(%v) <{bit = 3 : i32}> : (vector<4xf32>) -> vector<4xi1>
  %9 = "llvm.intr.uadd.with.overflow"(%i, %i) : (i32, i32) -> !llvm.struct<(i32, i1)>
  %10 = "llvm.intr.vector.reduce.add"(%w) : (vector<4xi32>) -> i32
  %11 = "llvm.intr.vector.reduce.fadd"(%f, %v) <{fastmathFlags = #llvm.fastmath<reassoc>}> : (f32, vector<4xf32>) -> f32
  %12 = llvm.intr.vector.reduce.fmax(%v) : (vector<4xf32>) -> f32
  "llvm.intr.memcpy"(%p, %p, %i) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i32) -> ()
  "llvm.intr.memmove"(%p, %p, %i) <{isVolatile = true}> : (!llvm.ptr, !llvm.ptr, i32) -> ()
  "llvm.intr.memset"(%p, %b, %i) <{isVolatile = false}> : (!llvm.ptr, i8, i32) -> ()
  "llvm.intr.prefetch"(%p) <{cache = 1 : i32, hint = 3 : i32, rw = 0 : i32}> : (!llvm.ptr) -> ()
  %13 = llvm.intr.stacksave : !llvm.ptr
  llvm.intr.stackrestore %13 : !llvm.ptr
  %14 = llvm.intr.masked.load %p, %m, %v {alignment = 4 : i32} : (!llvm.ptr, vector<4xi1>, vector<4xf32>) -> vector<4xf32>
  %15 = llvm.intr.masked.load %p, %m {alignment = 4 : i32} : (!llvm.ptr, vector<4xi1>) -> vector<4xf32>
  llvm.intr.masked.store %v, %p, %m {alignment = 4 : i32} : vector<4xf32>, vector<4xi1> into !llvm.ptr
  llvm.intr.assume %c : i1
  llvm.intr.assume %c ["align"(%p, %i : !llvm.ptr, i32), "cold"()] : i1
  %16 = llvm.intr.stepvector : vector<4xi32>
  %17 = llvm.intr.experimental.constrained.fptrunc %f downward ignore : f32 to f16
  %18 = "llvm.intr.vp.reduce.fadd"(%f, %v, %m, %i) : (f32, vector<4xf32>, vector<4xi1>, i32) -> f32
  llvm.intr.trap
  llvm.return
}
