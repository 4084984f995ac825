import pytest

from tests.support import assert_prints_as_upstream, assert_rejected


def test_prints_as_upstream():
    assert_prints_as_upstream("""
        func.func private @declared(f32 {demo.a}, i1) -> (f32 {demo.b = 1}) attributes {note}
        func.func nested @"odd name"() -> (() -> ())
        func.func @main(%x: f32 {demo.a}, %c: i1) -> (f32, f32) attributes {no_inline} {
          %0 = call @declared(%x, %c) : (f32, i1) -> f32
          %f = constant @declared : (f32, i1) -> f32
          %1 = call_indirect %f(%x, %c) : (f32, i1) -> f32
          scf.if %c {
            func.call @declared(%x, %c) : (f32, i1) -> f32
          }
          return %0, %1 : f32, f32
        }
    """)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("func.func @f()", "must be private"),
        ("func.func @f() -> f32 {\nreturn } // here", "returns (f32)"),
        ("func.func @f(%x: f32,\ni1) { return } // here", "all of its arguments or none"),
        ("func.func private @f(f32,\n%x: i1) // here", "all of its arguments or none"),
        ('func.func @f() attributes {sym_visibility = "private"}', "before its name"),
        ("func.func private @f() {}", "empty body"),
        ("func.func private @f(f32 {plain})", "dialect prefix"),
        ("func.func @f() {\ncall @g() : () -> () return } // here", "not defined"),
        ("func.func @f() {\ncall @f() : () -> f32 return } // here", "@f has the type () -> ()"),
        ("func.func @f() {\nconstant @f : () -> i1 return } // here", "@f has the type () -> ()"),
        ("func.return", "directly within 'func.func'"),
    ],
)
def test_rejects(text, words):
    assert_rejected(text, words)
