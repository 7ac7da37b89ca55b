//! Whether the machine is short of memory, from the figures that each system gives.

/// Under this share, the system is about to swap or to kill.
const LOW_SHARE: f64 = 0.1;

/// The share of the last ten seconds in which some task waited for memory.
const STALLED_PERCENT: f64 = 20.0;

/// What is known of the memory. A system leaves out what it does not tell.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Memory {
    pub(super) available_share: Option<f64>,
    /// The same within the tightest limit of this process's control groups.
    pub(super) available_share_of_limit: Option<f64>,
    pub(super) stalled_percent: Option<f64>,
    /// macOS: 1 is normal, 2 a warning and 4 critical. A busy Mac is at 2 for hours, and well.
    pub(super) pressure_level: Option<u32>,
}

impl Memory {
    pub(crate) fn is_short(&self) -> bool {
        const CRITICAL: u32 = 4;
        let is_low = |share: Option<f64>| share.is_some_and(|share| share < LOW_SHARE);
        is_low(self.available_share)
            || is_low(self.available_share_of_limit)
            || self.stalled_percent > Some(STALLED_PERCENT)
            || self.pressure_level >= Some(CRITICAL)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_macs_warning_is_no_shortage_and_a_full_control_group_is() {
        let roomy = Memory { available_share: Some(0.4), ..Memory::default() };
        assert!(!Memory { pressure_level: Some(2), ..roomy }.is_short());
        assert!(Memory { pressure_level: Some(4), ..roomy }.is_short());
        assert!(Memory { available_share_of_limit: Some(0.05), ..roomy }.is_short());
        assert!(!Memory::default().is_short());
    }
}
