//! Ends a turn by pressing Esc until the agent rests. Declining a dialog need not end its turn.

use std::time::{Duration, Instant};

use super::context::JobContext;
use super::turn::LAG;
use crate::job::{Activity, Order};

/// A second Esc sooner than this would open the agents' rewind menus.
const BETWEEN_PRESSES: Duration = Duration::from_millis(1500);

/// Some dialogs, such as a login, do not close on Esc. They are then the user's again.
const MAX_PRESSES: u8 = 4;

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Interrupter {
    #[default]
    Off,
    Pressing {
        not_before: Instant,
        presses: u8,
    },
}

impl Interrupter {
    pub(super) fn begin(&mut self, now: Instant) {
        *self = Self::Pressing { not_before: now, presses: 0 };
    }

    pub(super) fn cancel(&mut self) {
        *self = Self::Off;
    }

    pub(super) fn is_active(&self) -> bool {
        matches!(self, Self::Pressing { .. })
    }

    pub(super) fn next_press(&self, context: &JobContext) -> Option<Instant> {
        let Self::Pressing { not_before, .. } = *self else { return None };
        let status = context.host.current_status()?;
        let is_busy = matches!(status.activity, Activity::Working | Activity::Blocked(_));
        if !is_busy || context.is_at_prompt() || context.job.state.ending().is_some() {
            return None;
        }
        // A reply that is cut off before its record is written would have no known fate.
        let recorded = context.job.outbox.in_flight().map(|_| context.clock.last_activity() + LAG);
        recorded.max(Some(not_before))
    }

    pub(super) fn advance(&mut self, context: &mut JobContext) {
        let now = context.now.steady;
        if let Self::Pressing { presses, .. } = *self
            && self.next_press(context).is_some_and(|at| at <= now)
        {
            if presses == MAX_PRESSES {
                return self.cancel();
            }
            *self = Self::Pressing { not_before: now + BETWEEN_PRESSES, presses: presses + 1 };
            context.order(Order::Interrupt);
        }
        let has_ended = context.is_ready_for_turn() && context.job.outbox.in_flight().is_none();
        if has_ended || !context.job.state.has_worker() {
            self.cancel();
        }
    }
}
