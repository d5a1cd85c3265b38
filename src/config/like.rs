//! `like`, by which an agent starts from another's keys.

use onit_actors::model::AgentName;
use toml::{Table, Value};

use crate::base::ConfigError;

const KEY: &str = "like";
const NOT_INHERITED: [&str; 4] = ["card", "callers", "peers", "forge"];

/// Writes out the table of each agent that is like another.
pub fn resolve(mut file: Table) -> Result<Table, ConfigError> {
    let named = file
        .get("agents")
        .and_then(Value::as_table)
        .into_iter()
        .flat_map(Table::keys);
    let names: Vec<_> = named
        .map(|it| AgentName::from(it.as_str()))
        .chain([AgentName::default()])
        .collect();
    for name in names {
        let whole = whole(&mut file, &name, &mut Vec::new())?;
        if let Some((own, whole)) = table_of(&mut file, &name).zip(whole) {
            *own = whole;
        }
    }
    Ok(file)
}

/// `heirs` are the agents that have led to this one.
fn whole(
    file: &mut Table,
    name: &AgentName,
    heirs: &mut Vec<AgentName>,
) -> Result<Option<Table>, ConfigError> {
    let Some(mut own) = table_of(file, name).cloned() else {
        return Ok(None);
    };
    let Some(Value::String(model)) = own.remove(KEY) else {
        return Ok(Some(own));
    };
    let (model, refuse) = (AgentName::from(model), |what| {
        ConfigError::new(name.key(KEY), what)
    });
    heirs.push(name.clone());
    if heirs.contains(&model) {
        return Err(refuse("leads back to this agent"));
    }
    let mut keys =
        whole(file, &model, heirs)?.ok_or_else(|| refuse("names no agent of this file"))?;
    keys.retain(|key, _| !NOT_INHERITED.contains(&key));
    lay_over(&mut keys, own);
    Ok(Some(keys))
}

fn table_of<'f>(file: &'f mut Table, name: &AgentName) -> Option<&'f mut Table> {
    let holder = match name.is_default() {
        true => file,
        false => file.get_mut("agents")?.as_table_mut()?,
    };
    holder.get_mut(name.as_str())?.as_table_mut()
}

fn lay_over(under: &mut Table, over: Table) {
    for (key, value) in over {
        match (under.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(value)) => lay_over(inner, value),
            (_, value) => drop(under.insert(key, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(text: &str) -> Result<Table, String> {
        resolve(text.parse().unwrap()).map_err(|error| error.to_string())
    }

    #[test]
    fn keys_pass_down_a_chain_but_for_those_that_say_who_an_agent_is() {
        let file = resolved(
            "worker = { model = 'm', peers = ['a'], callers = ['x'], git = { base = 'b', patch = true } }
             agents.a = { like = 'z', git.patch = false }
             agents.z = { like = 'worker', model = 'n' }",
        );
        let expected: Table = "model = 'n'\ngit = { base = 'b', patch = false }"
            .parse()
            .unwrap();
        assert_eq!(file.unwrap()["agents"]["a"], expected.into());
    }

    #[test]
    fn a_circle_or_a_slip_is_named() {
        assert_eq!(
            resolved("agents.a.like = 'b'\nagents.b.like = 'a'").unwrap_err(),
            "agents.b.like leads back to this agent"
        );
        assert_eq!(
            resolved("agents.a.like = 'c'").unwrap_err(),
            "agents.a.like names no agent of this file"
        );
    }
}
