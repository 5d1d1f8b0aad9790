//! Conversions, the built-in functions of `f32`, vectors and matrices.

use std::f32::consts::PI;

use crate::case::Case;
use crate::table::{Near, table};

pub(super) fn cases() -> Vec<Case> {
    vec![conversions(), rounding(), transcendental(), geometry(), vectors(), matrices()]
}

fn conversions() -> Case {
    table! { "conversions", "",
        "i32(f(3e9))" => 2_147_483_520,
        "i32(f(-3e9))" => i32::MIN,
        "u32(f(1e20))" => 4_294_967_040_u32,
        "u32(f(-5))" => 0_u32,
        "vec3i(vec3(f(-2.9), 2.9, -0.5))" => [-2, 2, 0],
        "u32(f(3e9))" => 3_000_000_000_u32,
        "f32(u(0xffffff00))" => 4_294_967_040.0,
        "f32(i(-3))" => -3.0,
        "vec2f(vec2(b(true), false))" => [1.0, 0.0],
        "vec3<bool>(vec3(f(0), -0.0, 0.5))" => [false, false, true],
        "bool(i(256))" => true,
        "i32(b(true)) + i32(u32(b(true)))" => 2,
        "bitcast<u32>(f(-1))" => 0xbf80_0000_u32,
        "bitcast<vec2f>(vec2(i(0x40000000), 0))" => [2.0, 0.0],
        "bitcast<i32>(u(0xfffffffe))" => -2,
        "quantizeToF16(vec2(f(1.0001), 1024.25))" => [1.0, 1024.0],
    }
}

fn rounding() -> Case {
    table! { "rounding", "",
        "round(vec4(f(0.5), 1.5, 2.5, -2.5))" => [0.0, 2.0, 2.0, -2.0],
        "floor(vec2(f(-1.5), 1.5))" => [-2.0, 1.0],
        "ceil(vec2(f(-1.5), 1.5))" => [-1.0, 2.0],
        "trunc(f(-1.75))" => -1.0,
        "fract(f(-1.25))" => 0.75,
        "vec2(f(-5.5), 5.5) % vec2(f(2), -2)" => [Near(-1.5), Near(1.5)],
        "modf(f(-1.25)).fract" => -0.25,
        "modf(vec2(f(-1.25), 7.5)).whole" => [-1.0, 7.0],
        "frexp(f(24)).fract" => 0.75,
        "frexp(vec2(f(24), 0.125)).exp" => [5, -2],
        "ldexp(vec2(f(0.75), 3), vec2(i(5), -1))" => [24.0, 1.5],
        "sign(vec3(f(-3), 0, 0.1))" => [-1.0, 0.0, 1.0],
        "saturate(vec3(f(-3), 0.5, 3))" => [0.0, 0.5, 1.0],
        "clamp(f(5), -1, 2)" => 2.0,
        "step(vec3(f(1)), vec3(0.5, 1, 2))" => [0.0, 1.0, 1.0],
        "smoothstep(f(0), 4, 1)" => Near(0.15625),
        "mix(vec2(f(0), 8), vec2(4.0), f(0.25))" => [1.0, 7.0],
        "mix(vec2(f(0), 8), vec2(4.0), vec2(f(1), 0))" => [4.0, 8.0],
        "fma(f(2), 3, 4)" => 10.0,
        "abs(min(f(-2), max(f(1), 3)))" => 2.0,
    }
}

fn transcendental() -> Case {
    let x = 0.6_f32;
    table! { "transcendental", "",
        "vec3(sin(f(0.6)), cos(f(0.6)), tan(f(0.6)))" => [x.sin(), x.cos(), x.tan()].map(Near),
        "vec3(asin(f(0.6)), acos(f(0.6)), atan(f(0.6)))" => [x.asin(), x.acos(), x.atan()].map(Near),
        "vec3(sinh(f(0.6)), cosh(f(0.6)), tanh(f(0.6)))" => [x.sinh(), x.cosh(), x.tanh()].map(Near),
        "vec2(asinh(f(0.6)), atanh(f(0.6)))" => [x.asinh(), x.atanh()].map(Near),
        "acosh(f(2))" => Near(2_f32.acosh()),
        "atan2(f(1), f(-1))" => Near(0.75 * PI),
        "vec2(exp(f(0.6)), exp2(f(0.6)))" => [x.exp(), x.exp2()].map(Near),
        "vec2(log(f(0.6)), log2(f(0.6)))" => [x.ln(), x.log2()].map(Near),
        "pow(vec2(f(2), 9), vec2(10, 0.5))" => [1024.0, 3.0].map(Near),
        "vec2(sqrt(f(16)), inverseSqrt(f(16)))" => [4.0, 0.25].map(Near),
        "vec2(radians(f(180)), degrees(f(1)))" => [PI, 180.0 / PI].map(Near),
    }
}

fn geometry() -> Case {
    table! { "geometry", "",
        "dot(vec4(f(1), 2, 3, 4), vec4(f(5), 6, 7, 8))" => 70.0,
        "cross(vec3(f(1), 2, 3), vec3(f(4), 5, 7))" => [-1.0, 5.0, -3.0],
        "vec2(length(vec2(f(3), 4)), length(f(-2)))" => [5.0, 2.0].map(Near),
        "distance(vec3(f(1), 2, 3), vec3(3, 5, 9))" => Near(7.0),
        "distance(f(1), 4)" => Near(3.0),
        "normalize(vec2(f(3), -4))" => [0.6, -0.8].map(Near),
        "faceForward(vec2(f(1), 2), vec2(1.0, 0), vec2(-1.0, 0))" => [1.0, 2.0],
        "faceForward(vec2(f(1), 2), vec2(1.0, 0), vec2(0.0, 1))" => [-1.0, -2.0],
        "reflect(vec2(f(1), -1), vec2(0.0, 1))" => [1.0, 1.0],
        "refract(vec2(f(0.8), -0.6), vec2(0.0, 1), 0.75)" => [0.6, -0.8].map(Near),
        "refract(vec2(f(0.8), -0.6), vec2(0.0, 1), 2.0)" => [0.0, 0.0],
    }
}

fn vectors() -> Case {
    let declarations = "
        fn replaced(index: i32, value: f32) -> vec4f {
            var v = vec4f(1);
            v[index] = value;
            v.x += 1;
            return v;
        }";
    table! { "vectors", declarations,
        "vec4(vec2(i(1), 2), vec2(i(3))).wzyx" => [3, 3, 2, 1],
        "vec4(i(1), vec3(vec2i(), i(4))).xww" => [1, 4, 4],
        "vec3(u(7), 8, 9)[i(2)]" => 9_u32,
        "replaced(i(2), 5)" => [2.0, 1.0, 5.0, 1.0],
        "2 - vec2(f(1), 5) / 2" => [1.5, -0.5],
        "vec3(i(1), 2, 3) <= vec3(2)" => [true, true, false],
        "select(vec2(1), vec2(2), vec2(b(true), false))" => [2, 1],
        "select(vec2(1), vec2(2), b(false))" => [1, 1],
        "!vec2(b(true), false)" => [false, true],
        "(vec2(b(true), false) | vec2(b(false))) & vec2(b(true))" => [true, false],
        "vec2(all(vec3(b(true), true, false)), any(vec3(b(false), false, true)))" => [false, true],
        "all(b(true)) == any(b(true))" => true,
        "~vec2(i(0), 5)" => [-1, -6],
    }
}

fn matrices() -> Case {
    let declarations = "
        fn m23() -> mat2x3f { return mat2x3(f(1), 2, 3, 4, 5, 6); }
        fn m32() -> mat3x2f { return mat3x2(vec2(f(1), 0), vec2(2, 1), vec2(0, 3)); }
        fn edited(column: i32, row: i32) -> mat2x3f {
            var m = m23();
            m[column][row] = 9;
            m[1 - column] *= 2;
            return m;
        }";
    table! { "matrices", declarations,
        "m23() * vec2(1.0, 10)" => [41.0, 52.0, 63.0],
        "vec3(1.0, 10, 100) * m23()" => [321.0, 654.0],
        "(m23() * m32())[1]" => [6.0, 9.0, 12.0],
        "(m32() * m23())[i(1)]" => [14.0, 23.0],
        "(2 * m23() + m23() * 3 - m23())[1]" => [16.0, 20.0, 24.0],
        "transpose(m23())[2]" => [3.0, 6.0],
        "m23()[i(1)][u(2)]" => 6.0,
        "edited(i(1), i(2)) * vec2(1.0, 1)" => [6.0, 9.0, 15.0],
        "determinant(mat2x2(f(1), 2, 3, 4))" => -2.0,
        "determinant(mat3x3(f(2), 0, 1, 1, 3, 2, 1, 1, 4))" => 18.0,
        "determinant(mat4x4(f(1), 0, 2, -1, 3, 0, 0, 5, 2, 1, 4, -3, 1, 0, 5, 0))" => 30.0,
    }
}
