//! Reading a data source or opening an ephemeral resource.

use std::marker::PhantomData;
use std::sync::OnceLock;

use tonic::async_trait;

use crate::schema::{self, Attribute};
use crate::{AttributeValue, Attributes, Context, Data, DataSource, Draft, Result};

/// A [`DataSource`] with its type erased.
#[async_trait]
pub(crate) trait DataSourceType: Send + Sync {
    fn attributes(&self) -> &[Attribute];
    fn documentation(&self) -> &'static str;
    fn is_connectable(&self, cx: &Context) -> bool;
    fn validate(&self, config: Data) -> Result<()>;
    async fn read(&self, config: Data, cx: &Context) -> Result<Data>;
}

pub(crate) struct Query<D> {
    attributes: OnceLock<Vec<Attribute>>,
    data_source: PhantomData<fn() -> D>,
}

impl<D> Query<D> {
    pub fn new() -> Self {
        Self { attributes: OnceLock::new(), data_source: PhantomData }
    }
}

#[async_trait]
impl<D: DataSource> DataSourceType for Query<D> {
    fn attributes(&self) -> &[Attribute] {
        self.attributes.get_or_init(|| {
            let mut attributes = D::Query::attributes();
            for answer in Attribute::all_read_only(D::attributes()) {
                match attributes.iter_mut().find(|question| question.name == answer.name) {
                    // A null default makes it optional and computed: the answer fills it in.
                    Some(question) if !question.required => {
                        _ = question.default.get_or_insert(Data::Null)
                    }
                    Some(_) => {}
                    None => attributes.push(answer),
                }
            }
            attributes
        })
    }

    fn documentation(&self) -> &'static str {
        D::DOCUMENTATION
    }

    fn is_connectable(&self, cx: &Context) -> bool {
        cx.session.knows::<D::Service>()
    }

    fn validate(&self, config: Data) -> Result<()> {
        schema::validate(self.attributes(), &config)?;
        D::validate(&Draft::new(schema::with_defaults(self.attributes(), config)))
    }

    async fn read(&self, config: Data, cx: &Context) -> Result<Data> {
        let config = schema::with_defaults(self.attributes(), config);
        let query = D::Query::decode(&config)?;
        let read = cx.guard(D::timeout(&query), async {
            Box::pin(D::read(query, &*cx.service::<D::Service>().await?, cx)).await
        });
        let mut state = read.await?.encode();
        for (name, configured) in config.entries() {
            state.set(name, configured.clone());
        }
        Ok(state)
    }
}
