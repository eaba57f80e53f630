//! Ops that compute each element from the operands' elements at the same index.

macro_rules! named {
    ($(#[$doc:meta])* $family:ident { $($variant:ident $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $family { $($variant,)* }

        impl $family {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// As in MLIR text.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }
        }
    };
}
pub(super) use named;

named! {
    Unary {
        Abs "stablehlo.abs",
        Cbrt "stablehlo.cbrt",
        Ceil "stablehlo.ceil",
        Cosine "stablehlo.cosine",
        CountLeadingZeros "stablehlo.count_leading_zeros",
        Exponential "stablehlo.exponential",
        ExponentialMinusOne "stablehlo.exponential_minus_one",
        Floor "stablehlo.floor",
        Imag "stablehlo.imag",
        IsFinite "stablehlo.is_finite",
        Log "stablehlo.log",
        LogPlusOne "stablehlo.log_plus_one",
        Logistic "stablehlo.logistic",
        Negate "stablehlo.negate",
        Not "stablehlo.not",
        Popcnt "stablehlo.popcnt",
        Real "stablehlo.real",
        RoundNearestAfz "stablehlo.round_nearest_afz",
        RoundNearestEven "stablehlo.round_nearest_even",
        Rsqrt "stablehlo.rsqrt",
        Sign "stablehlo.sign",
        Sine "stablehlo.sine",
        Sqrt "stablehlo.sqrt",
        Tan "stablehlo.tan",
        Tanh "stablehlo.tanh",
        Acos "chlo.acos",
        Acosh "chlo.acosh",
        Asin "chlo.asin",
        Asinh "chlo.asinh",
        Atan "chlo.atan",
        Atanh "chlo.atanh",
        BesselI1e "chlo.bessel_i1e",
        Conj "chlo.conj",
        Cosh "chlo.cosh",
        Digamma "chlo.digamma",
        Erf "chlo.erf",
        ErfInv "chlo.erf_inv",
        Erfc "chlo.erfc",
        IsInf "chlo.is_inf",
        IsNegInf "chlo.is_neg_inf",
        IsPosInf "chlo.is_pos_inf",
        Lgamma "chlo.lgamma",
        Sinh "chlo.sinh",
        Square "chlo.square",
    }
}

named! {
    Binary {
        Add "stablehlo.add",
        And "stablehlo.and",
        Atan2 "stablehlo.atan2",
        Complex "stablehlo.complex",
        Divide "stablehlo.divide",
        Maximum "stablehlo.maximum",
        Minimum "stablehlo.minimum",
        Multiply "stablehlo.multiply",
        Or "stablehlo.or",
        Power "stablehlo.power",
        Remainder "stablehlo.remainder",
        ShiftLeft "stablehlo.shift_left",
        ShiftRightArithmetic "stablehlo.shift_right_arithmetic",
        ShiftRightLogical "stablehlo.shift_right_logical",
        Subtract "stablehlo.subtract",
        Xor "stablehlo.xor",
        MulHi "chlo.mulhi",
        NextAfter "chlo.next_after",
        Polygamma "chlo.polygamma",
        Zeta "chlo.zeta",
    }
}

named! {
    Direction { Eq "EQ", Ne "NE", Ge "GE", Gt "GT", Le "LE", Lt "LT", }
}

named! {
    /// Only `TotalOrder` changes what `compare` computes; the others follow from the element type.
    CompareType { Unstated "NOTYPE", Float "FLOAT", TotalOrder "TOTALORDER", Signed "SIGNED", Unsigned "UNSIGNED", }
}
