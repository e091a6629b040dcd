//! Converts between `f64` and the binary formats that it can hold exactly.
//!
//! A NaN keeps its payload both ways, which a cast does not promise. The arms of a union depend on
//! that to agree when they are packed again.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct FloatFormat {
    exponent_bits: u32,
    fraction_bits: u32,
}

impl FloatFormat {
    pub const HALF: Self = Self { exponent_bits: 5, fraction_bits: 10 };
    pub const BRAIN: Self = Self { exponent_bits: 8, fraction_bits: 7 };
    pub const SINGLE: Self = Self { exponent_bits: 8, fraction_bits: 23 };
    pub const DOUBLE: Self = Self { exponent_bits: 11, fraction_bits: 52 };

    pub fn decode(self, bits: u64) -> f64 {
        if self == Self::DOUBLE {
            return f64::from_bits(bits);
        }
        let fraction = bits & ((1 << self.fraction_bits) - 1);
        let exponent = bits >> self.fraction_bits & self.top_exponent();
        let magnitude = if exponent == self.top_exponent() {
            f64::INFINITY.to_bits() | fraction << (52 - self.fraction_bits)
        } else {
            let significand = fraction | u64::from(exponent != 0) << self.fraction_bits;
            (significand as f64 * self.last_place(exponent.max(1))).to_bits()
        };
        f64::from_bits(bits >> self.sign_shift() << 63 | magnitude)
    }

    /// Rounds to the nearest value, ties to even. `None` if a finite number is too large.
    pub fn encode(self, value: f64) -> Option<u64> {
        let bits = value.to_bits();
        if self == Self::DOUBLE {
            return Some(bits);
        }
        let sign = bits >> 63 << self.sign_shift();
        let infinity = self.top_exponent() << self.fraction_bits;
        if value.is_infinite() {
            return Some(sign | infinity);
        }
        if value.is_nan() {
            let payload = (bits & ((1 << 52) - 1)) >> (52 - self.fraction_bits);
            let quiet = 1 << (self.fraction_bits - 1);
            return Some(sign | infinity | if payload == 0 { quiet } else { payload });
        }
        let exponent = ((bits >> 52 & 0x7FF) + self.bias()).saturating_sub(1023).max(1);
        let significand = (value.abs() / self.last_place(exponent)).round_ties_even() as u64;
        // The significand's leading bit carries into the exponent.
        let magnitude = ((exponent - 1) << self.fraction_bits) + significand;
        (magnitude < infinity).then_some(sign | magnitude)
    }

    /// The value of the lowest bit of the fraction, at a biased exponent.
    fn last_place(self, exponent: u64) -> f64 {
        f64::from_bits((exponent + 1023 - self.bias() - u64::from(self.fraction_bits)) << 52)
    }

    fn bias(self) -> u64 {
        self.top_exponent() / 2
    }

    fn top_exponent(self) -> u64 {
        (1 << self.exponent_bits) - 1
    }

    fn sign_shift(self) -> u32 {
        self.exponent_bits + self.fraction_bits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_short_float_survives_a_round_trip() {
        for format in [FloatFormat::HALF, FloatFormat::BRAIN] {
            for bits in 0..=0xFFFF {
                assert_eq!(format.encode(format.decode(bits)), Some(bits));
            }
        }
    }

    #[test]
    fn single_precision_rounds_as_the_processor_does() {
        for value in [0.1, -0.0, 1e-40, 7e-46, 1e-300, 16_777_217.0, 3.402_823_5e38] {
            let expected = value as f32;
            let bits = u64::from(expected.to_bits());
            assert_eq!(FloatFormat::SINGLE.encode(value), Some(bits));
            assert_eq!(FloatFormat::SINGLE.decode(bits), f64::from(expected));
        }
        assert_eq!(FloatFormat::SINGLE.encode(3.5e38), None);
    }
}
