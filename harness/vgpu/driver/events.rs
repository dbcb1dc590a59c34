//! Events, by which the GPU wakes the runtime's threads.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::abi::{self, CreateEvent, EventData};
use super::gpu::{PAGE, lock};
use super::memory_file::EVENT_PAGE_OFFSET;
use super::sys::errno;

/// The number of mailboxes in the event page.
const EVENT_LIMIT: u32 = 4096;

/// Whether the address is where this event's mailbox lies within its page.
pub fn is_mailbox(address: u64, id: u32) -> bool {
    address % PAGE == u64::from(id) * size_of::<u64>() as u64 % PAGE
}

#[derive(Default)]
pub struct Events {
    all: Mutex<BTreeMap<u32, Event>>,
    changed: Condvar,
}

struct Event {
    kind: u32,
    auto_reset: bool,
    is_set: bool,
    /// One more than the number of times that it was set.
    age: u64,
    waiters: usize,
    fault: EventData,
}

impl Event {
    fn set(&mut self) {
        self.age += 1;
        self.is_set = !self.auto_reset || self.waiters == 0;
    }

    /// Returns the age from which a wait counts as over.
    fn begin_wait(&mut self, asked: &EventData) -> u64 {
        let last_seen = if self.kind == abi::EVENT_SIGNAL { asked.age_or_failure } else { 0 };
        let is_over = self.is_set || (last_seen != 0 && last_seen != self.age);
        self.is_set &= !self.auto_reset;
        self.waiters += 1;
        if is_over { self.age } else { self.age + 1 }
    }

    fn report(&self, data: &mut EventData) {
        match self.kind {
            abi::EVENT_MEMORY => *data = EventData { event_id: data.event_id, ..self.fault },
            abi::EVENT_SIGNAL if data.age_or_failure != 0 => data.age_or_failure = self.age,
            _ => {}
        }
    }
}

impl Events {
    pub fn create(&self, args: &mut CreateEvent) -> io::Result<()> {
        let mut all = lock(&self.all);
        let id = (1..EVENT_LIMIT).find(|id| !all.contains_key(id)).ok_or(errno(libc::ENOSPC))?;
        let event = Event {
            kind: args.kind,
            auto_reset: args.auto_reset != 0,
            is_set: false,
            age: 1,
            waiters: 0,
            fault: EventData::default(),
        };
        all.insert(id, event);
        args.event_id = id;
        args.slot = id;
        args.trigger_data = id;
        args.page_offset = if args.kind == abi::EVENT_SIGNAL { EVENT_PAGE_OFFSET } else { 0 };
        Ok(())
    }

    pub fn destroy(&self, id: u32) -> io::Result<()> {
        lock(&self.all).remove(&id).ok_or(errno(libc::EINVAL))?;
        self.changed.notify_all();
        Ok(())
    }

    pub fn set(&self, id: u32) -> io::Result<()> {
        lock(&self.all).get_mut(&id).ok_or(errno(libc::EINVAL))?.set();
        self.changed.notify_all();
        Ok(())
    }

    /// An interrupt from the GPU. One too many does no harm, since a waiter rechecks its signal.
    pub fn interrupt(&self, id: u32) {
        if let Some(event) = lock(&self.all).get_mut(&id)
            && event.kind == abi::EVENT_SIGNAL
        {
            event.set();
            self.changed.notify_all();
        }
    }

    /// An interrupt from a kernel. Older device libraries send only the low byte of the event's id,
    /// so every event with that low byte is set.
    pub fn interrupt_by_low_byte(&self, low_byte: u8) {
        for id in (low_byte.into()..EVENT_LIMIT).step_by(1 << u8::BITS) {
            self.interrupt(id);
        }
    }

    pub fn reset(&self, id: u32) -> io::Result<()> {
        lock(&self.all).get_mut(&id).ok_or(errno(libc::EINVAL))?.is_set = false;
        Ok(())
    }

    /// `failure` is one of `abi::FAILURE_*`.
    pub fn page_fault(&self, gpu_id: u32, address: u64, failure: u64) {
        let fault_address = address - address % PAGE;
        for event in lock(&self.all).values_mut().filter(|event| event.kind == abi::EVENT_MEMORY) {
            event.fault = EventData {
                age_or_failure: failure,
                fault_address,
                gpu_id,
                ..EventData::default()
            };
            event.set();
        }
        self.changed.notify_all();
    }

    /// Waits until `needed` of the events are set, and says whether that happened in time.
    pub fn wait(
        &self,
        events: &mut [EventData],
        needed: usize,
        timeout: Duration,
    ) -> io::Result<bool> {
        let mut all = lock(&self.all);
        let begin = |asked: &EventData| Some(all.get_mut(&asked.event_id)?.begin_wait(asked));
        let wanted_ages: Vec<Option<u64>> = events.iter().map(begin).collect();

        // `None` once one of the events is gone.
        let count_set = |all: &BTreeMap<u32, Event>| -> Option<usize> {
            let mut count = 0;
            for (data, &wanted_age) in events.iter().zip(&wanted_ages) {
                if all.get(&data.event_id)?.age >= wanted_age? {
                    count += 1;
                }
            }
            Some(count)
        };
        let is_pending = |all: &mut _| count_set(all).is_some_and(|set| set < needed);
        let waited = self.changed.wait_timeout_while(all, timeout, is_pending);
        let (mut all, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let outcome = count_set(&all).map(|set| set >= needed).ok_or(errno(libc::EIO));

        for (data, wanted_age) in events.iter_mut().zip(wanted_ages) {
            let Some((event, wanted_age)) = all.get_mut(&data.event_id).zip(wanted_age) else {
                continue;
            };
            event.waiters = event.waiters.saturating_sub(1);
            if event.age >= wanted_age {
                event.report(data);
            }
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    fn create(events: &Events, kind: u32) -> EventData {
        let mut args = CreateEvent { kind, auto_reset: 1, ..Default::default() };
        events.create(&mut args).unwrap();
        EventData { event_id: args.event_id, ..Default::default() }
    }

    fn is_set(events: &Events, data: &mut EventData) -> bool {
        events.wait(std::slice::from_mut(data), 1, Duration::ZERO).unwrap()
    }

    #[test]
    fn an_event_is_consumed_by_one_wait() {
        let events = Events::default();
        let mut event = create(&events, abi::EVENT_SIGNAL);
        assert!(!is_set(&events, &mut event));
        events.interrupt(event.event_id);
        assert!(is_set(&events, &mut event));
        assert!(!is_set(&events, &mut event));
    }

    #[test]
    fn a_waiter_that_tracks_ages_sees_what_another_consumed() {
        let events = Events::default();
        let mut other = create(&events, abi::EVENT_SIGNAL);
        let mut tracking = EventData { age_or_failure: 1, ..other };
        events.interrupt(other.event_id);
        assert!(is_set(&events, &mut other));
        assert!(is_set(&events, &mut tracking));
        assert!(!is_set(&events, &mut tracking));
    }

    #[test]
    fn a_page_fault_wakes_its_waiter_with_the_page() {
        let events = Events::default();
        let mut waited = [create(&events, abi::EVENT_SIGNAL), create(&events, abi::EVENT_MEMORY)];
        thread::scope(|scope| {
            scope.spawn(|| events.page_fault(7, 0x1234, abi::FAILURE_NOT_PRESENT));
            assert!(events.wait(&mut waited, 1, Duration::MAX).unwrap());
        });
        assert_eq!((waited[1].gpu_id, waited[1].fault_address), (7, 0x1000));
    }

    #[test]
    fn destroying_an_event_ends_the_wait_for_it() {
        let events = Events::default();
        let event = create(&events, abi::EVENT_SIGNAL);
        thread::scope(|scope| {
            scope.spawn(|| events.destroy(event.event_id).unwrap());
            assert!(events.wait(&mut [event], 1, Duration::MAX).is_err());
        });
    }
}
