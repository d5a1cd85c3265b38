//! Reading only the wanted fields of a JSON-RPC line, which may be megabytes long.

use serde::{Deserialize, de::DeserializeOwned};

pub fn params<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    #[derive(Deserialize)]
    struct Call<T> {
        params: T,
    }
    Some(serde_json::from_slice::<Call<T>>(line).ok()?.params)
}

pub fn result<T: DeserializeOwned>(line: &[u8]) -> Option<T> {
    #[derive(Deserialize)]
    struct Reply<T> {
        result: T,
    }
    Some(serde_json::from_slice::<Reply<T>>(line).ok()?.result)
}
