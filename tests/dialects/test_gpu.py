import pytest

from pyopt import ir
from pyopt.dialects import gpu
from tests.support import assert_prints_as_upstream, assert_rejected, parse

ARGUMENTS = "%i: index, %n: i32, %x: f32, %a: memref<?xf32>, %b: memref<4xf32>, %u: memref<*xf32>"
SIZES = "blocks in (%i, %i, %i) threads in (%i, %i, %i)"
LEVELS = (
    "blocks(%bx, %by, %bz) in (%gx = %i, %gy = %i, %gz = %i) threads(%tx, %ty, %tz) in (%sx = %i, %sy = %i, %sz = %i)"
)
SHARED, PRIVATE = (f"memref<4xf32, #gpu.address_space<{space}>>" for space in ("workgroup", "private"))


def program(host="", device=""):
    return f"""module attributes {{gpu.container_module}} {{
        gpu.module @kernels {{
          gpu.func @fill(%x: f32) kernel {{ gpu.return }}
          gpu.func @helper() {{ gpu.return }}
          {device}
        }}
        func.func @main({ARGUMENTS}) {{
          {host}
          return
        }}
    }}"""


VALID = {
    "device": program(
        device=rf"""
        gpu.func @all(%x: f32 {{a.b}}, %n: i32) workgroup(%w: {SHARED} {{a.c = 1}}, %v: memref<2xi8, 3>) private(%p: {PRIVATE})
            kernel attributes {{known_block_size = array<i32: 32, 1, 1>}} {{
          %0 = gpu.thread_id x upper_bound 32
          %1 = gpu.block_id y
          %2 = gpu.global_id z
          %3 = gpu.block_dim x
          %4 = gpu.grid_dim x
          %5 = gpu.lane_id upper_bound 32
          %6:2 = gpu.shuffle down %x, %n, %n : f32
          %7 = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
          gpu.barrier
          gpu.printf "%f %d\n", %x, %0 : f32, index
          gpu.printf "done"
          gpu.return
        }}
        gpu.func @same(%x: f32) -> f32 {{ gpu.return %x : f32 }}"""
    ),
    "memory": program("""
        %0 = gpu.wait async
        %1, %2 = gpu.alloc async [%0] (%i) : memref<?xf32>
        %3 = gpu.alloc host_shared ()[%i] : memref<4xf32, strided<[1], offset: ?>>
        %4 = gpu.memcpy async [%0, %2] %1, %b : memref<?xf32>, memref<4xf32>
        gpu.memset [%4] %a, %x : memref<?xf32>, f32
        gpu.dealloc %1 : memref<?xf32>
        gpu.host_register %u : memref<*xf32>
        gpu.host_unregister %u : memref<*xf32>
        gpu.wait [%4]
        gpu.wait"""),
    "launches": program(f"""
        gpu.launch_func @kernels::@fill {SIZES} args(%x : f32)
        %0 = gpu.launch_func async <%i : index> @kernels::@fill clusters in (%n, %n, %n) blocks in (%n, %n, %n)
            threads in (%n, %n, %n) : i32 dynamic_shared_memory_size %n args(%x : f32) {{a}}
        gpu.launch {LEVELS} {{ gpu.terminator }}
        %1 = gpu.launch async [%0] clusters(%cx, %cy, %cz) in (%kx = %i, %ky = %i, %kz = %i) {LEVELS}
            dynamic_shared_memory_size %n module(@m) function(@f) workgroup(%w: {SHARED}) private(%p: {PRIVATE}) {{
          "a.use"(%cx, %ky, %bz, %gx, %ty, %sz, %w, %p) : (index, index, index, index, index, index, {SHARED}, {PRIVATE}) -> ()
          gpu.terminator
        }} {{a}}"""),
    "attributes": """
        gpu.module @m <#gpu.select_object<1>> [#nvvm.target] attributes {a} {}
        "a.op"() {
          a = [#gpu.block<x>, #gpu.warpgroup<y>, #gpu.warp<z>, #gpu.thread<linear_dim_9>, #gpu.lane<linear_dim_0>],
          b = [#gpu.mask<0xff>, #gpu.memory_space<private>, #gpu.select_object, #gpu<dim y>, !gpu.async.token],
          c = #gpu.loop_dim_map<bound = (i)[n] -> (i ceildiv n), processor = thread_y, map = (i) -> (i)>
        } : () -> ()""",
}

INVALID_ON_HOST = [
    ("gpu.alloc () : memref<?xf32>", "needs 1 dynamic size"),
    ("gpu.alloc ()[%i] : memref<4xf32>", "needs 0 symbols"),
    ("gpu.memset %a, %n : memref<?xf32>, i32", "to be f32"),
    ("gpu.host_register %a : memref<?xf32>", "an unranked memref"),
    ("gpu.shuffle xor %i, %n, %n : index", "not index"),
    ("gpu.dynamic_shared_memory : memref<?xi8>", "must give"),
    ("gpu.wait async", "needs a name"),
    ("gpu.wait [%i]", "!gpu.async.token"),
    (f"gpu.launch_func @absent::@fill {SIZES}", "@absent, which is not defined"),
    (f"gpu.launch_func @main::@fill {SIZES}", "not a gpu.module"),
    (f"gpu.launch_func @kernels::@absent {SIZES}", "@kernels::@absent, which is not defined"),
    (f"gpu.launch_func @kernels::@helper {SIZES}", "not marked as a kernel"),
    (f"gpu.launch_func @kernels::@fill {SIZES} args(%n : i32)", "passes (i32)"),
    ("gpu.launch blocks(%x0) in (%n0 = %i) threads(%x1) in (%n1 = %i) { gpu.terminator }", "needs 3 ids"),
    (f"gpu.launch {LEVELS} workgroup(%w: {PRIVATE}) {{ gpu.terminator }}", "to be in #gpu.address_space<workgroup>"),
    (f"gpu.launch {LEVELS} {{ vector.yield }}", "only 'gpu.terminator' can"),
    ('"gpu.launch"(%i, %i, %i, %i, %i, %i) <{operandSegmentSizes = array<i32: 0, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0>}> ({ gpu.terminator }) : (index, index, index, index, index, index) -> ()', "at least 12 arguments"),
    ('"a.op"() {a = #gpu.loop_dim_map<processor = block_x>} : () -> ()', "once each"),
    ('"a.op"() {a = #gpu.loop_dim_map<processor = core, map = (i) -> (i), bound = (i) -> (i)>} : () -> ()', "'core' is not"),
]  # fmt: skip

INVALID_ON_DEVICE = [
    ("gpu.func @f(f32) { gpu.return }", "must name its arguments"),
    ("gpu.func @f(%x: f32) -> f32 kernel { gpu.return %x : f32 }", "is a kernel"),
    ("gpu.func @f() -> f32 { gpu.return }", "returns (f32)"),
    ("gpu.func @f() private(%p: f32) { gpu.return }", "a ranked memref"),
    ("gpu.func @f() attributes {known_grid_size = array<i32: 1, 2>} { gpu.return }", "of length 3"),
    ("func.func private @f() attributes {gpu.known_block_size = 32 : i32}", "of length 3"),
    ("gpu.module @m attributes {gpu.container_module} {}", "is for a 'builtin.module'"),
    ("gpu.module @m [] {}", "at least one target"),
    ("gpu.module @m [1] {}", "a target"),
]


@pytest.mark.parametrize("group", VALID)
def test_prints_as_upstream(group):
    assert_prints_as_upstream(VALID[group])


@pytest.mark.parametrize(("op", "words"), INVALID_ON_HOST)
def test_rejects_on_host(op, words):
    assert_rejected(program(host=f"{op} // here"), words)


@pytest.mark.parametrize(("op", "words"), INVALID_ON_DEVICE)
def test_rejects_on_device(op, words):
    assert_rejected(program(device=f"{op} // here"), words)


def test_launching_needs_a_container_module():
    text = program(f"gpu.launch_func @kernels::@fill {SIZES} args(%x : f32) // here")
    assert_rejected(text.replace("attributes {gpu.container_module}", ""), "'gpu.container_module'")


def test_built_launches_equal_written_ones():
    module = parse(program())
    entry = module.contents.last.body.entry
    size, _, value, *_ = entry.arguments
    launch = gpu.Launch.of([size] * 3, [size] * 3)
    private = launch.body.entry.add_argument(ir.MemRefType((4,), ir.F32, None, gpu.PRIVATE_SPACE))
    shared = launch.add_workgroup_attribution(ir.MemRefType((4,), ir.F32, None, gpu.WORKGROUP_SPACE))
    for op in (launch, gpu.LaunchFunc.of(ir.SymbolRefAttr("kernels", ("fill",)), [size] * 3, [size] * 3, [value])):
        entry.insert(op, entry.last)
    ir.verify(module)
    assert (launch.workgroup_attributions, launch.private_attributions) == ((shared,), (private,))
    written = f"""gpu.launch {LEVELS} workgroup(%w: {SHARED}) private(%p: {PRIVATE}) {{ gpu.terminator }}
        gpu.launch_func @kernels::@fill {SIZES} args(%x : f32)"""
    assert str(module) == str(parse(program(written)))


def test_only_ops_without_visible_effects_are_removable():
    module = parse(VALID["device"])
    kept = {op.name for op in module.walk() if not op.regions and not ir.is_removable(op)}
    assert kept - {"gpu.return", "func.return"} == {"gpu.barrier", "gpu.printf"}
