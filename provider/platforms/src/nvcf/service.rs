//! The connection to NVCF, and what differs between hosted and self-hosted.

use gpufleet_plugin::{Context, Problem, Result, Service, WrongServer};
use serde::Deserialize;
use tokio::sync::OnceCell;
use url::Url;

use super::offers::Offers;
use super::refusals::NVCF;
use super::settings::{NvcfSettings, SelfHosted, Settings};
use crate::http::{
    Client, Credentials, Error, base_url, from_env, missing_server, missing_setting, token_from,
};
use crate::installation::Installation;

const NGC: &str = "https://api.ngc.nvidia.com";
const NGC_KEY_VARIABLES: &[&str] = &["NGC_API_KEY"];
const HOSTED_INVOCATION: &str = "https://invocation.api.nvcf.nvidia.com";

pub struct Nvcf {
    /// Functions, deployments, registry credentials and telemetry.
    pub api: Client,
    pub(super) installation: Installation,
    mode: Mode,
    /// Functions are invoked at subdomains of this address.
    invocation: Option<Url>,
    account: OnceCell<String>,
    pub(super) telemetry_account: OnceCell<Option<String>>,
    /// Read once for all the functions of a plan. `None` if it could not be read.
    pub(super) offers_at_plan: OnceCell<Option<Offers>>,
}

enum Mode {
    Hosted(Box<Hosted>),
    SelfHosted(Option<Box<ClusterService>>),
}

struct ClusterService {
    cluster_api: Client,
    agent_api: Client,
    installation: Installation,
}

pub struct Hosted {
    pub ngc: Client,
    pub org: String,
    /// Whether the credential is known to be a personal or a service key, and so no login session.
    pub has_api_key: bool,
    /// The cluster API under the team, which is for reading only.
    team_cluster_api: Client,
    cluster_api: Client,
}

impl Service for Nvcf {
    type Settings = Settings;

    async fn connect(settings: Settings) -> Result<Self> {
        let mut settings = settings.nvcf.unwrap_or_default();
        match settings.self_hosted.take() {
            Some(self_hosted) => Self::connect_self_hosted(settings, self_hosted),
            None => Self::connect_hosted(settings),
        }
    }
}

impl Nvcf {
    fn connect_hosted(settings: NvcfSettings) -> Result<Self> {
        let org = from_env(settings.org.clone(), &["NGC_ORG"]);
        let credentials = credentials(&settings, NGC_KEY_VARIABLES).map_err(|problem| {
            let not_given = WrongServer::NotGiven { variable: "NGC_ORG" };
            if org.is_none() { problem.because_of(not_given) } else { problem }
        })?;
        let has_api_key = settings.token_file.is_none()
            && token_from(settings.api_key, NGC_KEY_VARIABLES)
                .is_some_and(|key| key.expose().starts_with("nvapi-"));
        let org = org.ok_or_else(|| missing_server("nvcf.org", "NGC_ORG"))?;
        let endpoint = from_env(settings.endpoint, &["NGC_ENDPOINT"]);
        let endpoint = base_url("nvcf.endpoint", endpoint.as_deref().unwrap_or(NGC))?;

        let mut ngc =
            Client::new(&NVCF, endpoint, &settings.connection)?.with_credentials(credentials);
        if let Some(device_id) = &settings.device_id {
            ngc = ngc.with_header("x-device-id", device_id)?;
        }
        let of_org = ngc.under(["v2", "orgs", &org])?;
        let of_team = match from_env(settings.team, &["NGC_TEAM"]) {
            Some(team) => of_org.under(["teams", &team])?,
            None => of_org.clone(),
        };
        let (cluster_api, team_cluster_api) = (of_org.under(["sis"])?, of_team.under(["sis"])?);
        Ok(Self {
            api: of_team.under(["nvcf"])?,
            installation: installation_at(of_team.base(), None),
            mode: Mode::Hosted(Box::new(Hosted {
                ngc,
                org,
                has_api_key,
                team_cluster_api,
                cluster_api,
            })),
            invocation: HOSTED_INVOCATION.parse().ok(),
            account: OnceCell::new(),
            telemetry_account: OnceCell::new(),
            offers_at_plan: OnceCell::new(),
        })
    }

    fn connect_self_hosted(settings: NvcfSettings, self_hosted: SelfHosted) -> Result<Self> {
        let SelfHosted { api_url, api_host, cluster_api_url, cluster_api_host, nca_id } =
            self_hosted;
        let credentials = credentials(&settings, &["NVCF_TOKEN", "NVCF_API_KEY"])?;
        let api_url = base_url("nvcf.self_hosted.api_url", &api_url)?;
        let client = Client::new(&NVCF, api_url.clone(), &settings.connection)?
            .with_credentials(credentials);
        let routed = |client: Client, host: &Option<String>| match host {
            Some(host) => client.with_header("host", host),
            None => Ok(client),
        };
        let cluster_service = cluster_api_url.map(|url| {
            let client = client.at(base_url("nvcf.self_hosted.cluster_api_url", &url)?);
            let client = routed(client, &cluster_api_host)?;
            let cluster_api = client.under(["v1", "accounts", &nca_id])?;
            let installation = installation_at(client.base(), cluster_api_host.as_deref());
            let agent_api = client.under(["v1", "nvca"]);
            agent_api
                .map(|agent_api| Box::new(ClusterService { cluster_api, agent_api, installation }))
        });
        Ok(Self {
            mode: Mode::SelfHosted(cluster_service.transpose()?),
            api: routed(client, &api_host)?.under(["v2", "nvcf"])?,
            installation: installation_at(&api_url, api_host.as_deref()),
            invocation: invocation_beside(&api_url, api_host.as_deref()),
            account: nca_id.into(),
            telemetry_account: OnceCell::new(),
            offers_at_plan: OnceCell::new(),
        })
    }

    pub fn hosted(&self) -> Option<&Hosted> {
        match &self.mode {
            Mode::Hosted(hosted) => Some(hosted),
            Mode::SelfHosted(_) => None,
        }
    }

    pub fn cluster_api(&self) -> Result<&Client> {
        self.hosted().map_or_else(
            || Ok(&self.cluster_service()?.cluster_api),
            |hosted| Ok(&hosted.cluster_api),
        )
    }

    /// The routes that concern an agent's identity, which only a self-hosted installation has.
    pub fn agent_api(&self) -> Result<&Client> {
        Ok(&self.cluster_service()?.agent_api)
    }

    pub fn cluster_installation(&self) -> &Installation {
        self.cluster_service().map_or(&self.installation, |service| &service.installation)
    }

    fn cluster_service(&self) -> Result<&ClusterService> {
        match &self.mode {
            Mode::SelfHosted(Some(service)) => Ok(service),
            _ => Err(missing_setting("nvcf.self_hosted.cluster_api_url", &[])),
        }
    }

    pub fn cluster_listing_api(&self) -> Result<&Client> {
        self.hosted().map_or_else(|| self.cluster_api(), |hosted| Ok(&hosted.team_cluster_api))
    }

    /// The NCA id of the account that clusters are registered in.
    pub async fn account(&self, cx: &Context) -> Result<&str, Error> {
        #[derive(Deserialize)]
        struct Reply {
            organizations: Organization,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Organization {
            billing_account_id: String,
        }

        let ask = || async {
            let hosted = self.hosted().ok_or_else(|| Problem::bug("The account is not set."))?;
            let reply: Reply = hosted.ngc.get(["v2", "orgs", &hosted.org]).send(cx).await?;
            Ok::<_, Error>(reply.organizations.billing_account_id)
        };
        self.account.get_or_try_init(ask).await.map(String::as_str)
    }

    pub fn invocation_url(&self, function_id: &str) -> Option<String> {
        let base = self.invocation.as_ref()?;
        Some(format!("{}://{function_id}.{}", base.scheme(), base.authority()))
    }
}

fn installation_at(url: &Url, host: Option<&str>) -> Installation {
    let address = host.map_or_else(|| url.to_string(), |host| format!("{url} ({host})"));
    Installation { kind: "NVCF installation", address }
}

fn credentials(settings: &NvcfSettings, variables: &[&str]) -> Result<Credentials> {
    if let Some(file) = &settings.token_file {
        return Ok(Credentials::token_file(file));
    }
    let key = token_from(settings.api_key.clone(), variables);
    key.map(Credentials::bearer).ok_or_else(|| missing_setting("nvcf.api_key", variables))
}

/// An installation whose API is `api.DOMAIN` is invoked under `invocation.DOMAIN`.
fn invocation_beside(api: &Url, host: Option<&str>) -> Option<Url> {
    let domain = host.unwrap_or(api.authority()).strip_prefix("api.")?;
    format!("{}://invocation.{domain}", api.scheme()).parse().ok()
}
