//! What an ACP agent says of its usage. Only the cost is in the stable protocol, and agents differ in the rest.

use onit_actors::model::Usage;
use serde::Deserialize;

use super::wire::Stopped;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TokenCounts {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    thought_tokens: Option<u64>,
    cached_read_tokens: Option<u64>,
    cached_write_tokens: Option<u64>,
    total_tokens: Option<u64>,
}

#[derive(Deserialize)]
pub struct UsageUpdate {
    cost: Option<Cost>,
}

#[derive(Deserialize)]
struct Cost {
    amount: f64,
    currency: String,
}

impl UsageUpdate {
    /// Of the whole session.
    pub fn dollars(self) -> Option<f64> {
        self.cost
            .filter(|it| it.currency.eq_ignore_ascii_case("USD"))
            .map(|it| it.amount)
    }
}

impl Stopped {
    pub fn tokens(&self) -> Option<Usage> {
        self.usage.as_ref().map(TokenCounts::usage).or_else(|| {
            // Gemini CLI's.
            let count = |name: &str| self.meta["quota"]["token_count"][name].as_u64();
            Some(Usage {
                input_tokens: count("input_tokens")?,
                output_tokens: count("output_tokens")?,
                ..Usage::default()
            })
        })
    }
}

impl TokenCounts {
    /// Some count the cache and thoughts within input and output, and some beside them. The total tells which.
    fn usage(&self) -> Usage {
        let [input, output, thoughts, read, written] = [
            self.input_tokens,
            self.output_tokens,
            self.thought_tokens,
            self.cached_read_tokens,
            self.cached_write_tokens,
        ]
        .map(Option::unwrap_or_default);
        let cache = read.saturating_add(written);
        let beside = self
            .total_tokens
            .map_or(if cache > input { cache } else { 0 }, |total| {
                total.saturating_sub(input).saturating_sub(output)
            });
        let thoughts = thoughts.min(beside.checked_sub(cache).unwrap_or(beside));
        Usage {
            input_tokens: input.saturating_add(beside - thoughts),
            output_tokens: output.saturating_add(thoughts),
            cached_tokens: read,
            cache_write_tokens: written,
            ..Usage::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn every_agents_way_of_counting_gives_the_same_tokens() -> anyhow::Result<()> {
        for mut answer in [
            json!({"usage": {"inputTokens": 110, "outputTokens": 7, "thoughtTokens": 2, "cachedReadTokens": 100, "totalTokens": 117}}),
            json!({"usage": {"inputTokens": 6, "outputTokens": 7, "cachedReadTokens": 100, "cachedWriteTokens": 4, "totalTokens": 117}}),
            json!({"usage": {"inputTokens": 10, "outputTokens": 5, "thoughtTokens": 2, "cachedReadTokens": 100, "totalTokens": 117}}),
            json!({"usage": {"inputTokens": 10, "outputTokens": 7, "cachedReadTokens": 100, "totalTokens": null}}),
            json!({"_meta": {"quota": {"token_count": {"input_tokens": 110, "output_tokens": 7}}}}),
        ] {
            answer["stopReason"] = "end_turn".into();
            let used = from_value::<Stopped>(answer.clone())?
                .tokens()
                .unwrap_or_default();
            assert_eq!(
                (used.input_tokens, used.output_tokens),
                (110, 7),
                "{answer}"
            );
        }
        Ok(())
    }
}
