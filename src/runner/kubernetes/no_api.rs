//! What stands for the cluster in a build that cannot reach one.

use futures_util::{Stream, stream};
use serde_json::Value;

use super::{Change, Rejection};

#[derive(Clone)]
pub enum Api {}

fn missing<T>() -> anyhow::Result<T> {
    anyhow::bail!(
        "this onit was built without Kubernetes: install it with `cargo install --locked --features kubernetes --path .`"
    )
}

pub fn parse_yaml(_: &str) -> anyhow::Result<Value> {
    missing()
}

pub fn new_certificate() -> anyhow::Result<(Vec<u8>, Vec<u8>)> {
    missing()
}

pub fn ensure_built() -> anyhow::Result<()> {
    missing()
}

impl Api {
    pub async fn connect(_: Option<&str>) -> anyhow::Result<Self> {
        missing()
    }

    pub fn namespace(&self) -> &str {
        match *self {}
    }

    pub async fn create(&self, _: &Value) -> Result<(), Rejection> {
        match *self {}
    }

    pub async fn delete(&self, _: &str) -> anyhow::Result<()> {
        match *self {}
    }

    pub async fn list(&self, _: &str) -> anyhow::Result<Vec<Value>> {
        match *self {}
    }

    pub fn watch(&self, _: &str) -> impl Stream<Item = anyhow::Result<Change>> + use<> {
        stream::empty()
    }
}
