from experiments.benchmark.traffic import traffic

TEXT = """HloModule step
%fused (x: f32[2,4]) -> f32[2,4] {
  ROOT %x = f32[2,4]{1,0} parameter(0)
}
%time_step (all: bf16[5,2,4]) -> f32[2,4] {
  %all = bf16[5,2,4]{2,1,0} parameter(0)
  ROOT %one = f32[2,4]{1,0} fusion(%all), kind=kLoop, calls=%fused
}
ENTRY %main (flags: pred[8]) -> pred[8] {
  %flags = pred[8]{0} parameter(0)
  %scan = (s32[]) while(%flags), body=%time_step, backend_config={"known_trip_count":{"n":"5"}}
  ROOT %copied = pred[8]{0} copy(%flags)
}
"""


def test_a_scan_is_charged_a_slice_at_each_time_step():
    assert traffic(TEXT, window=5) == (5 + 1, 5 * (16 + 32) + 8 + 8, [1])
