from pyopt import ir
from tests.support import transformed


def test_only_what_public_code_reaches_stays():
    text = """
    memref.global "private" @used : memref<i32> = dense<1>
    memref.global "private" @only_for_dead_code : memref<i32> = dense<1>
    func.func private @ping() {
      %g = memref.get_global @only_for_dead_code : memref<i32>
      call @pong() : () -> ()
      return
    }
    func.func private @pong() { call @ping() : () -> () return }
    func.func private @helper() { %g = memref.get_global @used : memref<i32> return }
    func.func private @in_attribute()
    func.func private @in_unknown_attribute()
    module @inner attributes {sym_visibility = "private"} {
      func.func nested @named()
      func.func nested @unnamed()
    }
    func.func @main() {
      call @helper() : () -> ()
      "other.op"() {list = [{a = @in_attribute}, @inner::@named], b = #other.ref<@in_unknown_attribute>} : () -> ()
      return
    }"""
    left = [op.symbol for op in transformed(text, "symbol-dce").walk(ir.Symbol)]
    assert left == [None, "used", "helper", "in_attribute", "in_unknown_attribute", "inner", "named", "main"]
