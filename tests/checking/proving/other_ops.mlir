// The ops that the random programs lack. Each public function is run by itself.
memref.global "private" constant @table : memref<4xi32> = dense<[3, 1, 4, 1]>

func.func private @twice(%x: i32) -> i32 {
  %y = arith.addi %x, %x : i32
  return %y : i32
}

func.func @control(%x: i32, %i: index) -> (i32, i32, i32, i32, i32) {
  %c0 = index.constant 0
  %c1 = index.constant 1
  %size = index.sizeof
  %true = index.bool.constant true
  cf.assert %true, "never"
  %f = func.constant @twice : (i32) -> i32
  %y = func.call_indirect %f(%x) : (i32) -> i32
  %poison = ub.poison : i32
  %z = arith.select %true, %y, %poison : i32
  %chosen = scf.index_switch %i -> i32
  case 1 { scf.yield %x : i32 }
  default { scf.yield %z : i32 }
  %sum = scf.parallel (%k) = (%c0) to (%size) step (%c1) init (%x) -> i32 {
    scf.reduce(%y : i32) {
    ^bb0(%a: i32, %b: i32):
      %s = arith.addi %a, %b : i32
      scf.reduce.return %s : i32
    }
  }
  %largest = affine.parallel (%k) = (0) to (3) reduce ("addi") -> i32 {
    %n = arith.index_cast %k : index to i32
    %m = arith.muli %n, %x : i32
    affine.yield %m : i32
  }
  cf.switch %x : i32, [default: ^end(%x : i32), 3: ^end(%y : i32)]
^end(%last: i32):
  return %z, %chosen, %sum, %largest, %last : i32, i32, i32, i32, i32
}

func.func @indices(%i: index, %j: index) -> (index, index, index, index, index) {
  %least = affine.min affine_map<(i, j) -> (i * 3 - j, (i + j) floordiv 2)>(%i, %j)
  %most = affine.max affine_map<(i, j) -> ((i - j) mod 3, (i - j) ceildiv 2)>(%i, %j)
  %a, %b = affine.delinearize_index %least into (5, 2) : index, index
  %flat = affine.linearize_index [%b, %a] by (2, 5) : index
  return %least, %most, %a, %b, %flat : index, index, index, index, index
}

func.func @tensors(%t: tensor<3x5xi32>, %x: i32) -> (tensor<4x7xi32>, tensor<2x3x2x2xi32>, tensor<3x5xi32>, tensor<15xui32>, tensor<3xindex>) {
  %c1 = arith.constant 1 : index
  %splat = tensor.splat %x : tensor<1x5xi32>
  %joined = tensor.concat dim(0) %t, %splat : (tensor<3x5xi32>, tensor<1x5xi32>) -> tensor<4x5xi32>
  %padded = tensor.pad %joined low[0, 1] high[0, 1] {
  ^bb0(%i: index, %j: index):
    %n = arith.index_cast %j : index to i32
    tensor.yield %n : i32
  } : tensor<4x5xi32> to tensor<4x7xi32>
  %e = tensor.empty() : tensor<2x3x2x2xi32>
  %packed = linalg.pack %t padding_value(%x : i32) inner_dims_pos = [1, 0] inner_tiles = [2, 2] into %e : tensor<3x5xi32> -> tensor<2x3x2x2xi32>
  %fresh = bufferization.alloc_tensor() : tensor<3x5xi32>
  %unpacked = linalg.unpack %packed inner_dims_pos = [0, 1] inner_tiles = [2, 2] into %fresh : tensor<2x3x2x2xi32> -> tensor<3x5xi32>
  %shape = arith.constant dense<15> : tensor<1xindex>
  %flat = tensor.reshape %t(%shape) : (tensor<3x5xi32>, tensor<1xindex>) -> tensor<15xi32>
  %unsigned = tensor.bitcast %flat : tensor<15xi32> to tensor<15xui32>
  %rank = tensor.rank %t : tensor<3x5xi32>
  %size = tensor.dim %t, %c1 : tensor<3x5xi32>
  %ramp = tensor.generate {
  ^bb0(%i: index):
    %n = affine.apply affine_map<(i)[a, b] -> (i * a + b)>(%i)[%rank, %size]
    tensor.yield %n : index
  } : tensor<3xindex>
  %unused = bufferization.alloc_tensor() : tensor<2xi32>
  bufferization.dealloc_tensor %unused : tensor<2xi32>
  return %padded, %packed, %unpacked, %unsigned, %ramp : tensor<4x7xi32>, tensor<2x3x2x2xi32>, tensor<3x5xi32>, tensor<15xui32>, tensor<3xindex>
}

func.func @memrefs(%m: memref<2x4xi32>, %x: i32, %i: index) -> (i32, i32, i32, i16, index, vector<2xi32>, i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %true = arith.constant true
  memref.prefetch %m[%c0, %c0], read, locality<0>, data : memref<2x4xi32>
  affine.prefetch %m[0, 0], read, locality<0>, data : memref<2x4xi32>
  %flat = memref.collapse_shape %m [[0, 1]] : memref<2x4xi32> into memref<8xi32>
  %old = memref.atomic_rmw addi %x, %flat[%i] : (i32, memref<8xi32>) -> i32
  %tall = memref.expand_shape %flat [[0, 1]] output_shape [4, 2] : memref<8xi32> into memref<4x2xi32>
  %wide = memref.transpose %tall (i, j) -> (j, i) : memref<4x2xi32> to memref<2x4xi32, strided<[1, 2]>>
  %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %wide : memref<2x4xi32, strided<[1, 2]>> -> memref<i32>, index, index, index, index, index
  %odd = memref.reinterpret_cast %base to offset: [1], sizes: [4], strides: [%strides#1] : memref<i32> to memref<4xi32, strided<[?], offset: 1>>
  %table = memref.get_global @table : memref<4xi32>
  %clone = bufferization.clone %table : memref<4xi32> to memref<4xi32>
  memref.copy %odd, %clone : memref<4xi32, strided<[?], offset: 1>> to memref<4xi32>
  %longer = memref.realloc %clone : memref<4xi32> to memref<6xi32>
  %aligned = memref.assume_alignment %longer, 4 : memref<6xi32>
  %far = memref.memory_space_cast %aligned : memref<6xi32> to memref<6xi32, 1>
  %a = memref.load %far[%c1] : memref<6xi32, 1>
  %owned = bufferization.dealloc (%longer : memref<6xi32>) if (%true) retain (%table : memref<4xi32>)
  %b, %half = memref.alloca_scope -> (i32, i16) {
    %bytes = memref.alloca() : memref<16xi8>
    %words = memref.view %bytes[%c8][] : memref<16xi8> to memref<2xi32>
    %halves = memref.view %bytes[%c8][] : memref<16xi8> to memref<4xi16>
    memref.store %x, %words[%c0] : memref<2xi32>
    %high = memref.load %halves[%c1] : memref<4xi16>
    memref.store %high, %halves[%c0] : memref<4xi16>
    %word = memref.load %words[%c0] : memref<2xi32>
    memref.alloca_scope.return %word, %high : i32, i16
  }
  %shape = memref.alloca() : memref<1xindex>
  memref.store %c8, %shape[%c0] : memref<1xindex>
  %again = memref.reshape %m(%shape) : (memref<2x4xi32>, memref<1xindex>) -> memref<?xi32>
  %size = memref.dim %again, %c0 : memref<?xi32>
  %rank = memref.rank %m : memref<2x4xi32>
  %here = memref.extract_aligned_pointer_as_index %m : memref<2x4xi32> -> index
  %there = memref.extract_aligned_pointer_as_index %flat : memref<8xi32> -> index
  %number = affine.apply affine_map<(a, b, c, d) -> (a * 10 + b + c - d)>(%size, %rank, %here, %there)
  %pair = affine.vector_load %m[1, 1] : memref<2x4xi32>, vector<2xi32>
  affine.vector_store %pair, %m[0, 2] : memref<2x4xi32>, vector<2xi32>
  %other = vector.load %flat[%c1] : memref<8xi32>, vector<2xi32>
  vector.store %other, %m[%c1, %c0] : memref<2x4xi32>, vector<2xi32>
  return %old, %a, %b, %half, %number, %other, %owned : i32, i32, i32, i16, index, vector<2xi32>, i1
}

func.func @vectors(%v: vector<2xi32>, %f: vector<2xf32>) -> (vector<8xi8>, vector<1xi64>, vector<2xindex>, i32, vector<2xf32>, vector<2x2xf32>) {
  %bytes = vector.bitcast %v : vector<2xi32> to vector<8xi8>
  %word = vector.bitcast %v : vector<2xi32> to vector<1xi64>
  %steps = vector.step : vector<2xindex>
  %a, %b = vector.to_elements %v : vector<2xi32>
  vector.print %a : i32
  %fused = vector.fma %f, %f, %f : vector<2xf32>
  %start = vector.broadcast %f : vector<2xf32> to vector<2x2xf32>
  %outer = vector.outerproduct %f, %fused, %start : vector<2xf32>, vector<2xf32>
  return %bytes, %word, %steps, %b, %fused, %outer : vector<8xi8>, vector<1xi64>, vector<2xindex>, i32, vector<2xf32>, vector<2x2xf32>
}

func.func @positions(%t: tensor<2x3xindex>) -> tensor<2x3xindex> {
  %r = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      outs(%t : tensor<2x3xindex>) {
  ^bb0(%old: index):
    %j = linalg.index 1 : index
    %new = arith.addi %old, %j : index
    linalg.yield %new : index
  } -> tensor<2x3xindex>
  return %r : tensor<2x3xindex>
}

func.func @irregular(%m: memref<2x6xi32>, %t: tensor<6xi32>, %v: vector<4xi32>, %x: i32) -> (vector<4xi32>, vector<4xi32>, tensor<6xi32>, i32) {
  %c1 = arith.constant 1 : index
  %at = arith.constant dense<[3, -1, 99, 0]> : vector<4xi8>
  %mask = arith.constant dense<[true, true, false, true]> : vector<4xi1>
  %gathered = vector.gather %m[%c1, %c1] [%at], %mask, %v : memref<2x6xi32>, vector<4xi8>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  %scattered = vector.scatter %t[%c1] [%at], %mask, %v : tensor<6xi32>, vector<4xi8>, vector<4xi1>, vector<4xi32> -> tensor<6xi32>
  %expanded = vector.expandload %m[%c1, %c1], %mask, %v : memref<2x6xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
  vector.compressstore %m[%c1, %c1], %mask, %v : memref<2x6xi32>, vector<4xi1>, vector<4xi32>
  %old = memref.generic_atomic_rmw %m[%c1, %c1] : memref<2x6xi32> {
  ^bb0(%now: i32):
    %new = arith.subi %x, %now : i32
    memref.atomic_yield %new : i32
  }
  return %gathered, %expanded, %scattered, %old : vector<4xi32>, vector<4xi32>, tensor<6xi32>, i32
}

func.func @lanes(%a: vector<2x4xi32>, %b: vector<2xi32>) -> (vector<2x4xi32>, vector<2x4xi32>, vector<2xi32>) {
  %even, %odd = vector.deinterleave %a : vector<2x4xi32> -> vector<2x2xi32>
  %swapped = vector.interleave %odd, %even : vector<2x2xi32> -> vector<2x4xi32>
  %sums, %last = vector.scan <add>, %a, %b {inclusive = false, reduction_dim = 1 : i64} : vector<2x4xi32>, vector<2xi32>
  return %swapped, %sums, %last : vector<2x4xi32>, vector<2x4xi32>, vector<2xi32>
}

func.func @gather_and_scatter(%source: tensor<4x3xi32>, %dest: tensor<5x3xi32>) -> tensor<5x3xi32> {
  %rows = arith.constant dense<[[3], [0]]> : tensor<2x1xindex>
  %0 = tensor.gather %source[%rows] gather_dims([0]) : (tensor<4x3xi32>, tensor<2x1xindex>) -> tensor<2x3xi32>
  %1 = tensor.scatter %0 into %dest[%rows] scatter_dims([0]) unique : (tensor<2x3xi32>, tensor<5x3xi32>, tensor<2x1xindex>) -> tensor<5x3xi32>
  return %1 : tensor<5x3xi32>
}
