// Two samples are scaled and added. The sum needs 13 bits.
func.func private @scale(%sample: !fix.q<4>, %gain: !fix.q<4>) -> !fix.q<4> {
  %s = fix.saturate %sample to 8 : !fix.q<4>
  %g = fix.saturate %gain to 8 : !fix.q<4>
  %product = fix.mul %s, %g : !fix.q<4>, !fix.q<4>
  %scaled = fix.rescale %product : !fix.q<8> to !fix.q<4>
  return %scaled : !fix.q<4>
}
func.func @mix(%left: !fix.q<4>, %right: !fix.q<4>, %gain: !fix.q<4>) -> !fix.q<4> {
  %l = call @scale(%left, %gain) : (!fix.q<4>, !fix.q<4>) -> !fix.q<4>
  %r = call @scale(%right, %gain) : (!fix.q<4>, !fix.q<4>) -> !fix.q<4>
  %sum = fix.add %l, %r : !fix.q<4>
  %out = fix.saturate %sum to 16 : !fix.q<4>
  return %out : !fix.q<4>
}
