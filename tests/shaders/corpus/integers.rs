//! Integer arithmetic, bits and packing, at the edges where C is undefined.

use crate::case::Case;
use crate::table::{Near, table};

const LIMITS: &str = "const MIN = -2147483647i - 1i; const MAX = 2147483647i;";

pub(super) fn cases() -> Vec<Case> {
    vec![wrapping(), division(), shifts(), bit_counts(), bit_fields(), packing(), unpacking()]
}

fn wrapping() -> Case {
    table! { "wrapping", LIMITS,
        "i(MAX) + 1" => i32::MIN,
        "i(MIN) - 1" => i32::MAX,
        "i(MAX) * i(MAX)" => 1,
        "-i(MIN)" => i32::MIN,
        "- -i(5)" => 5,
        "i(5) - -3" => 8,
        "abs(i(MIN))" => i32::MIN,
        "abs(vec2(i(-3), 4))" => [3, 4],
        "i(MAX) + 1 > i(MAX)" => false,
        "(i(MAX) * 2) / 2" => -1,
        "u(0) - 1" => u32::MAX,
        "u(65536) * u(65537)" => 65536_u32,
        "vec3(i(MAX), 1, -1) + 1" => [i32::MIN, 2, 0],
        "dot(vec2(i(MAX), 1), vec2(i(1), 1))" => i32::MIN,
        "sign(vec3(i(MIN), i(0), i(7)))" => [-1, 0, 1],
        "clamp(vec3(i(-9), 2, 9), vec3(-3), vec3(3))" => [-3, 2, 3],
        "min(u(4000000000), 1)" => 1_u32,
        "max(i(-1), 1)" => 1,
        "u32(i(-1))" => u32::MAX,
        "i32(u(2147483648))" => i32::MIN,
    }
}

fn division() -> Case {
    table! { "division", LIMITS,
        "i(7) / i(0)" => 7,
        "i(7) % i(0)" => 0,
        "u(7) / u(0)" => 7_u32,
        "u(7) % u(0)" => 0_u32,
        "i(MIN) / i(-1)" => i32::MIN,
        "i(MIN) % i(-1)" => 0,
        "i(MIN) / -1" => i32::MIN,
        "i(-7) / 2" => -3,
        "i(-7) % i(2)" => -1,
        "i(7) % i(-2)" => 1,
        "vec3(i(8), MIN, 9) / vec3(i(0), -1, 2)" => [8, i32::MIN, 4],
        "vec2(u(8), 9) % u(0)" => [0_u32, 0],
        "20u / vec2(u(0), 3)" => [20_u32, 6],
    }
}

fn shifts() -> Case {
    table! { "shifts", LIMITS,
        "u(1) << u(32)" => 1_u32,
        "u(1) << u(33)" => 2_u32,
        "u(256) >> u(4294967268)" => 16_u32,
        "i(1) << u(31)" => i32::MIN,
        "i(-1) << 4" => -16,
        "i(MAX) << u(65)" => -2,
        "i(MIN) >> u(31)" => -1,
        "i(-8) >> u(34)" => -2,
        "vec2(i(-8), 8) >> vec2(u(1), u(35))" => [-4, 1],
        "(~u(0) ^ (u(12) & 6)) | 1" => 0xffff_fffb_u32,
    }
}

fn bit_counts() -> Case {
    table! { "bit_counts", LIMITS,
        "countOneBits(vec3(i(-1), i(0), i(MIN)))" => [32, 0, 1],
        "countLeadingZeros(vec3(u(0), u(1), u(0x80000000)))" => [32_u32, 31, 0],
        "countLeadingZeros(vec2(i(-1), i(0)))" => [0, 32],
        "countTrailingZeros(vec3(u(0), u(8), u(0x80000000)))" => [32_u32, 3, 31],
        "countTrailingZeros(i(MIN))" => 31,
        "firstLeadingBit(vec3(u(0), u(1), u(0xffffffff)))" => [u32::MAX, 0, 31],
        "firstLeadingBit(vec4(i(0), i(-1), i(-2), i(MIN)))" => [-1, -1, 0, 30],
        "firstTrailingBit(vec2(u(0), u(40)))" => [u32::MAX, 3],
        "firstTrailingBit(vec2(i(0), i(MIN)))" => [-1, 31],
        "reverseBits(u(0x12345678))" => 0x1234_5678_u32.reverse_bits(),
        "reverseBits(vec2(i(1), i(-2)))" => [i32::MIN, i32::MAX],
    }
}

fn bit_fields() -> Case {
    table! { "bit_fields", "",
        "extractBits(u(0xabcd1234), u(8), u(12))" => 0xd12_u32,
        "extractBits(i(0xf00), u(8), u(4))" => -1,
        "extractBits(i(0x700), u(8), u(4))" => 7,
        "extractBits(i(-5), u(0), u(32))" => -5,
        "extractBits(i(-5), u(3), u(0))" => 0,
        "extractBits(u(0xabcd1234), u(28), u(0xffffffff))" => 0xa_u32,
        "extractBits(vec2(u(0xff), 0xf0), u(32), u(4))" => [0_u32, 0],
        "insertBits(u(0xffffffff), u(0), u(4), u(8))" => 0xffff_f00f_u32,
        "insertBits(u(1), u(77), u(0), u(32))" => 77_u32,
        "insertBits(u(1), u(77), u(40), u(3))" => 1_u32,
        "insertBits(i(1), i(-1), u(30), u(9))" => 0xc000_0001_u32.cast_signed(),
        "insertBits(vec2(i(0), -1), vec2(i(3), 0), u(1), u(2))" => [6, -7],
    }
}

fn packing() -> Case {
    table! { "packing", "",
        "pack4x8unorm(vec4(f(-1), 0.2, 1, 7))" => 0xffff_3300_u32,
        "pack4x8snorm(vec4(f(-9), -0.25, 0.25, 1))" => 0x7f20_e081_u32,
        "pack2x16unorm(vec2(f(0.25), 2))" => 0xffff_4000_u32,
        "pack2x16snorm(vec2(f(-1), 0.25))" => 0x2000_8001_u32,
        "pack2x16float(vec2(f(1), -2.5))" => 0xc100_3c00_u32,
        "pack4xI8(vec4(i(-1), 2, 259, -128))" => 0x8003_02ff_u32,
        "pack4xU8(vec4(u(1), 258, 3, 255))" => 0xff03_0201_u32,
        "pack4xI8Clamp(vec4(i(-300), 300, -1, 5))" => 0x05ff_7f80_u32,
        "pack4xU8Clamp(vec4(u(300), 0, 0xffffffff, 5))" => 0x05ff_00ff_u32,
    }
}

fn unpacking() -> Case {
    table! { "unpacking", "",
        "unpack4x8unorm(u(0xff330000))" => [Near(0.0), Near(0.0), Near(0.2), Near(1.0)],
        "unpack4x8snorm(u(0x7f008180))" => [Near(-1.0), Near(-1.0), Near(0.0), Near(1.0)],
        "unpack2x16unorm(u(0xffff3333))" => [Near(0.2), Near(1.0)],
        "unpack2x16snorm(u(0x40008000))" => [Near(-1.0), Near(0.5)],
        "unpack2x16float(u(0xc1003c00))" => [1.0, -2.5],
        "unpack4xI8(u(0x80037fff))" => [-1, 127, 3, -128],
        "unpack4xU8(u(0x80037fff))" => [255_u32, 127, 3, 128],
        "dot4I8Packed(u(0xff02fd04), u(0x01020304))" => 10,
        "dot4U8Packed(u(0xffffffff), u(0xff000102))" => 255 * 258_u32,
    }
}
