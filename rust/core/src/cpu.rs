//! Newer instructions for the hottest loops, in a build that runs on any processor.

/// Runs `work`, which is compiled a second time for the x86-64 processors made since 2015.
///
/// That reaches only what is inlined into it, so the closure needs `#[inline(always)]`.
#[inline(always)]
pub(crate) fn at_full_speed<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;

        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn newer<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        if has!("avx2") && has!("bmi1") && has!("bmi2") && has!("popcnt") {
            // SAFETY: the processor has those instructions.
            return unsafe { newer(work) };
        }
    }
    work()
}
