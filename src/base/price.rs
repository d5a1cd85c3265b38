//! Turning tokens into dollars.

use onit_actors::model::{Dollars, Usage};
use serde::Deserialize;

/// For a million tokens.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    input: Dollars,
    /// Rates for these differ too much to guess, so without one their cost is unknown.
    pub cached_input: Option<Dollars>,
    /// By default that of any input.
    cache_write: Option<Dollars>,
    output: Dollars,
}

impl Price {
    /// An agent's own cost stands.
    pub fn apply_to(self, used: &mut Usage) {
        if used.cost_usd.is_some() || used.input_tokens == 0 && used.output_tokens == 0 {
            return;
        }
        let cached = used.cached_tokens.min(used.input_tokens);
        let written = used.cache_write_tokens.min(used.input_tokens - cached);
        let sorts = [
            (used.input_tokens - cached - written, self.input),
            (cached, self.cached_input.unwrap_or(Dollars(0.0))),
            (written, self.cache_write.unwrap_or(self.input)),
            (used.output_tokens, self.output),
        ];
        used.cost_usd = Some(
            sorts
                .iter()
                .map(|(tokens, rate)| *tokens as f64 * rate.0)
                .sum::<f64>()
                / 1e6,
        );
        used.unpriced_tokens = if self.cached_input.is_none() {
            cached
        } else {
            0
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sort_of_token_has_its_rate_and_cached_ones_are_never_guessed() -> anyhow::Result<()> {
        let priced = |table: &str, cost_usd| {
            let mut used = Usage {
                input_tokens: 7_000_000,
                cached_tokens: 4_000_000,
                cache_write_tokens: 2_000_000,
                output_tokens: 1_000_000,
                cost_usd,
                ..Usage::default()
            };
            toml::from_str::<Price>(&format!("input = 3\noutput = 15\n{table}"))?
                .apply_to(&mut used);
            anyhow::Ok((used.cost_usd, used.unpriced_tokens))
        };

        assert_eq!(
            priced("cached_input = 0.5\ncache_write = 4", None)?,
            (Some(28.0), 0)
        );
        assert_eq!(priced("", None)?, (Some(24.0), 4_000_000));
        assert_eq!(priced("", Some(1.0))?, (Some(1.0), 0));
        Ok(())
    }
}
