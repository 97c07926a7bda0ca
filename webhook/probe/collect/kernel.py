"""The kernel that each GPU runs, and the answer that it must give."""

from collections.abc import Sequence

NAME = b"scale_and_offset"
BLOCKS = 4
THREADS = 256
MULTIPLIER = 2654435761  # odd and large, so that all 32 bits of a value take part

# values[i] = values[i] * multiplier + i. The old version and target let any driver since CUDA 9 compile it.
PTX = b"""\
.version 6.0
.target sm_30
.address_size 64

.visible .entry scale_and_offset(.param .u64 values, .param .u32 multiplier)
{
    .reg .b32 %r<8>;
    .reg .b64 %rd<5>;

    ld.param.u64 %rd1, [values];
    ld.param.u32 %r1, [multiplier];
    mov.u32 %r2, %ctaid.x;
    mov.u32 %r3, %ntid.x;
    mov.u32 %r4, %tid.x;
    mad.lo.u32 %r5, %r2, %r3, %r4;
    cvta.to.global.u64 %rd2, %rd1;
    mul.wide.u32 %rd3, %r5, 4;
    add.u64 %rd4, %rd2, %rd3;
    ld.global.u32 %r6, [%rd4];
    mad.lo.u32 %r7, %r6, %r1, %r5;
    st.global.u32 [%rd4], %r7;
    ret;
}
"""

INPUT = range(BLOCKS * THREADS, 0, -1)


def count_wrong(output: Sequence[int]) -> int:
    expected = ((value * MULTIPLIER + index) % 2**32 for index, value in enumerate(INPUT))
    return sum(got != wanted for got, wanted in zip(output, expected, strict=True))
