//! Which cluster this is, so that another one is noticed, and not read as "everything was deleted".

use gpufleet_plugin::{Problem, Result, WrongServer};

use super::{Api, ApiError, Json, Kind};

type Uid = Result<Option<String>, ApiError>;

impl Api<'_> {
    /// Fails if this is not the cluster that state `recorded`, and returns the identity to record.
    pub async fn identify(self, recorded: Option<&str>) -> Result<Option<String>> {
        let Some(uid) = self.cached("identity", Box::pin(self.uid())).await? else {
            return Ok(recorded.map(str::to_owned));
        };
        match recorded {
            Some(recorded)
                if recorded != uid && self.cluster.accepted_uid.as_ref() != Some(&uid) =>
            {
                Err(Problem::new(
                    "This is not the cluster that state belongs to",
                    format!(
                        "State was written for the cluster with UID {recorded}, but this one has UID {uid}.\n\n\
                     If the connection is wrong, correct it. If the cluster was rebuilt, set \
                     `accept_cluster_uid = \"{uid}\"` in the provider's `kubernetes`, and what is missing will be \
                     created again.\n\nServer: {}",
                        self.cluster.connection.description
                    ),
                )
                .because_of(WrongServer::Another))
            }
            _ => Ok(Some(uid)),
        }
    }

    /// The API if the server answers, for checks, which an unreachable cluster skips after one try for all.
    pub async fn if_reachable(self) -> Option<Self> {
        self.identify(None).await.ok().map(|_| self)
    }

    /// Makes the next [`identify`](Self::identify) ask again, for a cluster that is still coming up.
    pub async fn forget_identity(self) {
        self.forget::<Uid>("identity").await;
    }

    /// The UID of `kube-system`, which lives exactly as long as its cluster.
    async fn uid(self) -> Uid {
        match self.get(&Kind::NAMESPACE.named("kube-system")).await {
            // A user who is confined to one namespace goes without this guard.
            Err(error) if error.lacks_right() => Ok(None),
            outcome => Ok(outcome?.map(|namespace| namespace.uid().to_owned())),
        }
    }
}
