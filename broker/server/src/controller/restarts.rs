//! Permits and the feature level: the decisions that rest on the quorum as well as on the image.

use klamm_wire::ErrorCode;
use klamm_wire::messages::permits::{
    AlterPermitsRequest, AlterPermitsResponse, DescribePermitsResponse,
};
use klamm_wire::messages::update_features::{UpdateFeaturesRequest, UpdateFeaturesResponse};

use super::ActiveController;

impl ActiveController {
    pub(super) async fn alter_permits(
        &self,
        request: AlterPermitsRequest,
    ) -> Result<AlterPermitsResponse, ErrorCode> {
        self.confirm_lead().await?;
        let _voters_stay = self.quorum.hold_voters().await;
        self.in_turn(|controller, image, _| {
            controller.alter_permits(&request, image, self.quorum.seats(), self.env.now())
        })
        .await
    }

    pub(super) async fn describe_permits(&self) -> Result<DescribePermitsResponse, ErrorCode> {
        self.confirm_lead().await?;
        let _one_at_a_time = self.census_turn.lock().await;
        let (_, census) = self.consult(|controller, image, _| {
            controller.census(image, self.quorum.seats(), self.env.now())
        })?;
        let me = self.quorum.node();
        Ok(self.env.blocking(move || census.describe(me)).await)
    }

    pub(super) async fn update_features(
        &self,
        request: UpdateFeaturesRequest,
    ) -> Result<UpdateFeaturesResponse, ErrorCode> {
        self.in_turn(|controller, image, _| {
            controller.update_features(&request, image, self.quorum.seats(), self.env.now())
        })
        .await
    }

    /// An answer that commits nothing could otherwise come from a controller just deposed.
    async fn confirm_lead(&self) -> Result<(), ErrorCode> {
        if self.quorum.confirm_lead().await { Ok(()) } else { Err(ErrorCode::NOT_CONTROLLER) }
    }
}
