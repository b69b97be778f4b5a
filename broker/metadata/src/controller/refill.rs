//! The end of a refill, which a registration on an empty disk began.

use super::Controller;
use super::draft::Draft;
use crate::Image;
use crate::record::RefillRecord;

impl Controller {
    pub(super) fn end_refills(&mut self, draft: &mut Draft, image: &Image) {
        if self.refills_idle_at == Some(image.version()) {
            return;
        }
        for broker in image.brokers().filter(|it| it.is_refilling && !image.lags(it.id)) {
            draft.push(RefillRecord { node: broker.id, is_refilling: false });
        }
        self.refills_idle_at = draft.is_empty().then_some(image.version());
    }
}
