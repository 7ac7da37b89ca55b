//! The pages of a conversation that have been loaded, as one run of paragraphs that can grow at
//! both ends.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::conversation::Passage;
use super::paragraph::Paragraph;
use super::syntax::ColouredCode;
use crate::protocol::client::MessagePlace;

struct Page {
    passage: Arc<Passage>,
    /// The index of its first paragraph among all.
    start: usize,
    /// `None` until its code has been coloured.
    coloured: Option<ColouredCode>,
}

#[derive(Default)]
pub(super) struct Pages(VecDeque<Page>);

impl Pages {
    /// How many paragraphs there are.
    pub(super) fn len(&self) -> usize {
        self.0.back().map_or(0, |page| page.start + page.passage.paragraphs().len())
    }

    pub(super) fn get(&self, index: usize) -> Option<&Paragraph> {
        let page = &self.0[self.0.partition_point(|page| page.start <= index).checked_sub(1)?];
        let coloured = page.coloured.as_ref().and_then(|code| code.get(&(index - page.start)));
        coloured.or(page.passage.paragraphs().get(index - page.start))
    }

    /// The first paragraph of the last message.
    pub(super) fn last_message(&self) -> usize {
        self.0.back().map_or(0, |page| page.start + page.passage.last_message())
    }

    /// From the first message to the last.
    pub(super) fn places(&self) -> Option<RangeInclusive<MessagePlace>> {
        let first = self.0.front()?.passage.places.as_ref()?;
        let last = self.0.back()?.passage.places.as_ref()?;
        Some(*first.start()..=*last.end())
    }

    pub(super) fn has_earlier(&self) -> bool {
        self.0.front().is_some_and(|page| page.passage.has_earlier)
    }

    pub(super) fn has_later(&self) -> bool {
        self.0.back().is_some_and(|page| page.passage.has_later)
    }

    pub(super) fn push_back(&mut self, passage: Arc<Passage>) {
        if passage.places.is_some() {
            self.0.push_back(Page { start: self.len(), passage, coloured: None });
        }
    }

    pub(super) fn push_front(&mut self, passage: Arc<Passage>) {
        if passage.places.is_some() {
            self.0.iter_mut().for_each(|page| page.start += passage.paragraphs().len());
            self.0.push_front(Page { start: 0, passage, coloured: None });
        }
    }

    /// The latest page whose code is still plain.
    pub(super) fn uncoloured(&self) -> Option<&Arc<Passage>> {
        let is_plain = |page: &&Page| page.coloured.is_none() && page.passage.has_code();
        self.0.iter().rfind(is_plain).map(|page| &page.passage)
    }

    /// Takes the colours, unless their page has been dropped meanwhile.
    pub(super) fn set_colours(&mut self, of: &Arc<Passage>, coloured: ColouredCode) {
        if let Some(page) = self.0.iter_mut().find(|page| Arc::ptr_eq(of, &page.passage)) {
            page.coloured = Some(coloured);
        }
    }
}
